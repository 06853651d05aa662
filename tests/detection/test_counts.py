"""Tracks, lines and zones."""

import csv
import shutil

import av
import numpy as np
import pytest

import graphmod
from graphmod import GraphmodError, Instance
from graphmod.detection.boundaries import boundaries_of
from graphmod.detection.frames import FrameResult
from graphmod.detection.tracks import TrackBuilder
from tests.helpers import stamps

DOOR, YARD = "door=100,0 100,100", "yard=100,0 150,0 150,100 100,100"
LOITERING = [*range(40, 100, 5), *[96, 104] * 20, *range(105, 140, 5)]


def track_of(points, lines=DOOR, zones=()):
    """Of an object 11 pixels wide that stands at one point after another, a second each."""
    builder = TrackBuilder(boundaries_of(lines, zones))
    for at, (x, y) in enumerate(points):
        one = Instance.from_mask(np.ones((21, 11)), 0.8, "person", (x - 5, y - 20))
        builder.add(FrameResult(at, at, at + 1, (200, 200), [one], np.array([7])))
    (track,) = builder.close()
    return track


def directions(track):
    return [crossing.direction for crossing in track.crossings]


@pytest.mark.parametrize(
    ("xs", "y", "expected"),
    [
        (range(50, 150, 10), 50, ["forward"]),
        (range(150, 50, -7), 50, ["backward"]),
        ([50, 150, 50], 50, ["forward", "backward"]),
        (range(50, 150, 10), 120, []),
        (LOITERING, 50, ["forward"]),
        ([50, *[96, 104] * 20, 50], 50, []),
        ([97, 103] * 20, 50, []),
        ([50, 80, 103], 50, ["forward"]),
        ([100, 100, 150], 50, []),
    ],
    ids=["over", "back", "return", "past the end", "loiter", "turn back", "waver", "lost just after", "start on it"],
)
def test_crossings_of_a_line(xs, y, expected):
    assert directions(track_of([(x, y) for x in xs])) == expected
    assert directions(track_of([(y, 200 - x) for x in xs], {"door": [(0, 100), (100, 100)]})) == expected


def test_going_round_a_line_and_back_through_it_crosses_once():
    assert directions(track_of([(50, 150), (150, 150), (150, 50), (50, 50)])) == ["backward"]


def test_a_zone_counts_each_visit_once_and_times_it():
    through = track_of([(x, 50) for x in range(55, 200, 10)], (), YARD)
    assert [(one.direction, one.time) for one in through.crossings] == [("in", 5), ("out", 10)]
    assert through.zone_seconds == {"yard": 5}
    assert directions(track_of([(x, 50) for x in LOITERING], (), YARD)) == ["in"]
    assert directions(track_of([(120, 50), (153, 50)], (), YARD)) == ["out"]


def test_a_track_sums_up_its_object_and_trembling_is_no_path():
    track = track_of([(20, 30), *[(50, 70), (51, 71)] * 4, (50, 70), (50, 120)])
    assert (track.id, track.category, track.origin, track.destination) == (7, "person", (20, 30), (50, 120))
    assert (track.path_length, track.speed, track.area, track.score) == pytest.approx((100, 10, 231, 0.8))


@pytest.mark.parametrize("typed", ["door=1,2 30,4", " door = (1, 2), (30, 4) ", "door=1,2,30,4", "door=1.0,2;30,4."])
def test_a_line_as_people_type_it(typed):
    assert boundaries_of(typed, ()) == boundaries_of({"door": np.array([[1, 2], [30, 4]])}, ())


@pytest.mark.parametrize(
    ("lines", "zones", "cause"),
    [
        ("a=1,2 30", (), "two points"),
        ("a=1,2 30,4 5,6", (), "two points"),
        ("a=1,2 3O,4", (), "two points"),
        ((), "a=1,2 30,4", "three or more"),
        ("a=0.5,0 0.5,1", (), "in pixels"),
        ("=SUM(1)=1,2 30,4", (), "a name is"),
        ("a=1,2 30,4", "a=0,0 9,0 9,9", "more than one"),
    ],
)
def test_a_line_or_zone_that_makes_no_sense_is_refused(lines, zones, cause):
    with pytest.raises(GraphmodError, match=cause):
        boundaries_of(lines, zones)


def test_counts_reach_the_tables_and_the_overlay_from_the_stored_tracks(clip, found, tmp_path):
    out = shutil.copytree(found.folder, tmp_path / "out")
    stored = stamps(out / "nodes"), stamps(out / "cache")
    result = graphmod.detect(
        clip, out, outputs=["overlay"], lines="door=80,0 80,119", zones="yard=40,40 120,40 120,119 40,119"
    )
    assert (stamps(out / "nodes"), stamps(out / "cache")) == stored
    assert result.videos["clip"].counts == {"door": {"forward": 1, "backward": 0}, "yard": {"in": 1, "out": 1}}
    counts = ["clip,door,forward,1", "clip,door,backward,0", "clip,yard,in,1", "clip,yard,out,1"]
    assert (out / "counts.csv").read_text().splitlines() == ["video,name,direction,count", *counts]
    (row,) = csv.DictReader((out / "tracks.csv").read_text().splitlines())
    assert list(row.items())[:2] == [("video", "clip"), ("track", "1")]
    assert (row["door:forward"], float(row["yard:seconds"])) == (
        "1",
        pytest.approx(0.8 + 0.7, abs=0.15),
    )  # With the pause.
    assert int(row["from_x"]) < 30 < 130 < int(row["to_x"])
    with av.open(out / "videos/clip/overlay.mp4") as movie:
        images = [frame.to_ndarray(format="rgb24").astype(int) for frame in movie.decode(video=0)]
    assert (images[0][100:115, 80, 0] - images[0][100:115, 80, 2]).min() > 60  # The yellow line.
    assert np.abs(images[-1][:12] - images[0][:12]).max() > 100  # Its count has changed.
    with pytest.raises(GraphmodError, match="outside the 160x120 frame"):
        graphmod.detect(clip, out, lines="800,0 800,600")
    graphmod.detect(clip, out, outputs=())
    assert (out / "counts.csv").read_text().splitlines() == ["video,name,direction,count"]
