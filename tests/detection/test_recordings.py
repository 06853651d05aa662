"""`detect` on what recorders leave behind: damage, pauses, black starts, photos, and paths as people give them."""

import csv
import json
from datetime import datetime, timedelta

import numpy as np
import pytest
from PIL import ExifTags, Image

import graphmod
from graphmod import GraphmodError, IncompleteError, Instance
from graphmod.detection.recognising import first_passes_of
from graphmod.store.answers import read_answers
from graphmod.store.content import opening_hash
from graphmod.store.workspace import Workspace
from tests.helpers import f_measure, save, walker, write_video
from tests.video.helpers import drop_packets, write_recording

FRAMES, TRUTH = (array[:, 36:100, :96] for array in walker())


def events_and_damage(path, out):
    """Events, and the damaged stretches that the outputs name, in seconds."""
    try:
        result = graphmod.detect(path, out, outputs=())
    except IncompleteError as error:
        result = error.result
    (video,) = result.videos.values()
    table = out / "videos" / video.name / "damage.csv"
    rows = list(csv.DictReader(table.read_text("utf-8-sig").splitlines())) if table.exists() else []
    damage = [(float(row["start_seconds"]), float(row["end_seconds"])) for row in rows]
    return [(event.start, event.end) for event in video.events], [*damage, (video.times[-1], np.inf)]


@pytest.mark.parametrize(
    ("name", "codec"), [(f"a.{kind}", "libx264") for kind in ("mp4", "mkv", "ts")] + [("a.avi", "mpeg4")]
)
def test_damage_makes_no_event_and_leaves_the_others(tmp_path, name, codec):
    clean, rng = write_recording(tmp_path / name, FRAMES[:60], codec), np.random.default_rng(0)
    whole, (((start, end),), _) = clean.read_bytes(), events_and_damage(clean, tmp_path / "clean")
    for kind in ("cut", "drop", "flip", "zero"):
        data, at = bytearray(whole), rng.integers(len(whole) * 5 // 10, len(whole) * 9 // 10)
        if kind == "cut":
            del data[at:]
        elif kind == "drop":
            data = drop_packets(clean, set(rng.integers(11, 55, 2))).read_bytes()
        else:
            data[at : at + 40] = bytes(40) if kind == "zero" else bytes(255 - byte for byte in data[at : at + 40])
        (path := clean.with_stem(kind)).write_bytes(data)
        events, damage = events_and_damage(path, tmp_path / kind)
        assert all(start - 0.2 <= first and last <= end + 0.4 for first, last in events), kind
        for time in np.arange(start + 0.2, end - 0.2, 0.04):
            assert any(first - 0.2 <= time <= last + 0.2 for first, last in events + damage), (kind, time)


def test_a_pause_ends_an_event_and_a_typed_rate_overrules_it(tmp_path):
    stamps = [40 * at + 600_000 * (at >= 28) for at in range(60)]
    path = write_video(tmp_path / "20240501_120000.mkv", FRAMES[:60], stamps=stamps)
    before, after = graphmod.detect(path).videos[path.stem].events
    assert (before.end, after.start) == pytest.approx((1.12, 601.12), abs=0.1)
    assert abs(after.time_of_day - datetime(2024, 5, 1, 12, 10, 1, 120_000)) < timedelta(seconds=0.1)
    (event,) = graphmod.detect(path, fps=10).videos[path.stem].events
    assert (event.start, event.end) == pytest.approx((event.first / 10, (event.last + 1) / 10))


@pytest.mark.parametrize("kind", [np.asarray, iter], ids=["whole", "stream"])
def test_a_black_start_is_no_background(kind):
    frames = np.concatenate([np.zeros_like(FRAMES[:70]), FRAMES[:60]])
    masks = np.array([frame.mask for frame in graphmod.detect(kind(frames))])
    assert not masks[:70].any()
    assert f_measure(masks[70:], TRUTH[:60]) > 0.7


def write_photos(folder, visits, size=(96, 64)):
    """Twelve photos, an hour apart and each in another light. The last five are infrared, and smaller."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    for number in range(12):
        photo = (
            FRAMES[visits.get(number, 0)] * rng.uniform(0.6, 1.2) * np.linspace(1, rng.uniform(0.7, 1.2), 96)[:, None]
        )
        image = Image.fromarray(photo.clip(0, 255).astype(np.uint8)).resize(size)
        exif = Image.Exif()
        exif[ExifTags.Base.DateTime] = f"2024:05:01 {12 + number}:00:00"
        (image.convert("L").reduce(2) if number > 6 else image).save(
            folder / f"IMG_{number:04}.JPG", exif=exif, quality=95
        )
    return folder


@pytest.mark.parametrize("visits", [{}, {2: 26, 3: 34, 9: 30}])
def test_a_visitor_in_one_photo_is_an_event_by_day_and_by_night(tmp_path, visits):
    video = graphmod.detect(write_photos(tmp_path / "card", visits, (192, 128))).videos["card"]
    assert [event.files for event in video.events] == [(f"IMG_{number:04}.JPG",) for number in visits]


def test_joined_files_are_found_again_for_labelling(tmp_path):
    for part in range(2):
        write_video(tmp_path / f"yard/{part}.mp4", FRAMES[:5])
    graphmod.detect(tmp_path / "yard", tmp_path / "out", join=True)
    workspace = Workspace(tmp_path / "out")
    assert first_passes_of(workspace, [workspace.manifest.detections["yard"].video])["yard"].timeline.count == 10


def test_old_answers_follow_their_frames_or_are_named(tmp_path, caplog):
    names = ["0001.png", "0002.png", "9998.png", "9999.png"]
    paths = [save(tmp_path / "card" / name, frame) for name, frame in zip(names, FRAMES, strict=False)]
    paths[1].write_bytes(b"cut")
    marks = [Instance.from_mask(np.eye(4)).to_row() | {"frame": frame} for frame in (1, 2, 4)]
    answer = {"video": "card", "content": opening_hash(paths), "size": [64, 96], "label": "moving", "marks": marks}
    workspace = Workspace(tmp_path / "out", create=True)
    workspace.paths.answers.write_text(json.dumps({"version": 1, "answers": [answer]}))
    for _ in range(2):
        with pytest.raises(IncompleteError):
            graphmod.detect(tmp_path / "card", tmp_path / "out")
    (carried,) = read_answers(workspace.paths)
    assert ([mark.frame for mark in carried.marks], [mark.frame for mark in carried.stranded]) == ([3, 2], [2])
    assert caplog.text.count("card: the answers on frames 2 no longer apply") == 1


def test_patterns_generators_and_addresses(tmp_path):
    for name in "ab":
        write_video(tmp_path / f"{name}.mp4", FRAMES[:2])
    for given in (str(tmp_path / "*.mp4"), tmp_path.glob("*.mp4")):
        assert set(graphmod.detect(given).videos) == {"a", "b"}
    with pytest.raises(GraphmodError, match=r"\*\.avi: is a pattern"):
        graphmod.detect(tmp_path / "*.avi")
    with pytest.raises(GraphmodError, match=r"^rtsp://\.\.\.: is a web address"):
        graphmod.detect("rtsp://admin:secret@camera.invalid/live?token=1")
