"""The recordings in shared/cases give their right results, give or take the few frames that a model may add."""

import csv
from datetime import datetime
from fractions import Fraction

import av
import numpy as np
import pytest

import graphmod
from graphmod.video.files import FileFrames
from tests.conftest import needs

REFERENCE = [(2, 4), (10, 12), (18, 20)]


@pytest.fixture
def cases(shared):
    needs((shared.parent / "cases").is_dir(), "the cases are not beside the checkout")
    return shared.parent / "cases"


def detect(*arguments, **options):
    try:
        result, failures = graphmod.detect(*arguments, **options), {}
    except graphmod.IncompleteError as error:
        result, failures = error.result, error.failures
    (video,) = result.videos.values()
    return video, "\n".join(failures.values())


def assert_events(video, expected, slack=0.35):
    assert np.array([(event.start, event.end) for event in video.events]) == pytest.approx(
        np.array(expected), abs=slack
    )


@pytest.mark.parametrize(
    ("name", "options", "events", "damage"),
    [
        ("whole.mp4", {}, REFERENCE, ""),
        ("repeated-stamp.mkv", {"start": 7, "end": 619}, [(610, 612), (618, 619)], ""),
        ("clock-reset.ts", {"start": 7, "end": 13}, [(10, 12)], ""),
        ("cut-fragmented.mp4", {"start": 17}, REFERENCE[2:], "is cut short: it ends at 21.00 s"),
        ("bad-packet.mp4", {"start": 17}, REFERENCE[2:], "is damaged from 22.36 s to 23.00 s"),
        ("lost-packet.ts", {"start": 17}, REFERENCE[2:], "is damaged from 21.12 s to 22.00 s"),
        ("concealed-damage.mp4", {}, [(3, 6)], "is damaged from 1.90 s to 3.00 s"),
        ("wrong-rate.h264", {"fps": 10}, [(3, 6)], ""),
        ("thermal-16-bit.mkv", {}, [(0.8, 2.8)], ""),
    ],
)
def test_files(cases, name, options, events, damage):
    video, failures = detect(cases / "files" / name, **options)
    assert_events(video, events)
    assert damage in failures and bool(damage) == bool(failures)


@pytest.mark.parametrize(("name", "count"), [("latin1-title.mp4", 20), ("stale-duration.ogv", 10), ("ycgco.mp4", 5)])
def test_odd_files_are_read(cases, name, count):
    source = FileFrames(cases / "files" / name)
    timeline = source.scan()
    assert (len(list(source.read(timeline, range(timeline.count)))), timeline.damage) == (count, ())


def test_a_mirrored_file_is_flipped(cases):
    source = FileFrames(path := cases / "files/mirrored.mp4")
    with av.open(path) as container:
        stored = next(container.decode()).to_ndarray(format="rgb24")
    assert np.abs(next(source.read(source.scan(), [0])) - stored[:, ::-1].astype(int)).mean() < 1


@pytest.mark.parametrize(("name", "aspect"), [("seven-hour-gap.mkv", 1), ("anamorphic.mp4", Fraction(4, 3))])
def test_overlays(cases, tmp_path, name, aspect):
    video, _ = detect(cases / "files" / name, tmp_path, outputs=["overlay"], start=5.6)
    with av.open(tmp_path / "videos" / video.name / "overlay.mp4") as container:
        stream = container.streams.video[0]
        assert (stream.frames, container.duration, stream.sample_aspect_ratio) == (60, 2_400_000, aspect)


@pytest.mark.parametrize(
    ("name", "period", "began"),
    [
        ("counter-rollover", 0.04, "None"),
        ("day-month-year", 1, "2024-01-31 23:59:"),
        ("am-pm", 1, "2024-01-01 12:59:"),
        ("epoch-fractions", 0.04, "2024-01-01 12:00:00"),
    ],
)
def test_folders(cases, name, period, began):
    video, failures = detect(cases / "folders" / name)
    assert_events(video, [(10 * period, 60 * period)], slack=2.1 * period)
    assert str(video.events[0].time_of_day).startswith(began) and not failures


def test_a_walk_over_three_files(cases, tmp_path):
    video, _ = detect(cases / "folders/recorder-chunks", tmp_path, outputs=(), join=True)
    assert_events(video, [(3, 9)])
    (row,) = csv.DictReader((tmp_path / "events.csv").read_text("utf-8-sig").splitlines())
    assert (row["video"], row["files"]) == ("recorder-chunks", "c0.mp4; c1.mp4; c2.mp4")
    tracks = [set(frame.track_ids) for frame in video]
    assert tracks[39] & tracks[40] and tracks[79] & tracks[80]


def test_a_trail_camera(cases):
    video, _ = detect(cases / "folders/trail-camera")
    assert [(event.files, event.start, event.time_of_day) for event in video.events] == [
        (("IMG_0105.JPG",), 2400, datetime(2024, 5, 1, 6, 40)),
        (("IMG_0112.JPG",), 6600, datetime(2024, 5, 1, 7, 50)),
        (("IMG_0120.JPG",), 11_400, datetime(2024, 5, 1, 9, 10)),
    ]
