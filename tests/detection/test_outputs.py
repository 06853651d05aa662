"""The files that `detect` writes, read back by other programs."""

import csv
import json
import shutil

import av
import numpy as np
import pytest
from pycocotools.coco import COCO

import graphmod
from tests.detection.conftest import STAMPS
from tests.helpers import command, f_measure, load, walker


def test_masks_and_events_with_true_timestamps(found):
    masks, truth = [load(found.folder / f"masks/clip/bin{n:06}.png") for n in range(1, 91)], walker()[1]
    np.testing.assert_array_equal(masks, [frame.mask for frame in found])
    assert f_measure(masks, truth) > 0.85
    (event,) = csv.DictReader((found.folder / "events.csv").read_text().splitlines())
    first, last = int(event["first_frame"]) - 1, int(event["last_frame"]) - 1
    assert (first, last) == pytest.approx(tuple(np.flatnonzero(truth.any((1, 2)))[[0, -1]]), abs=3)
    assert (float(event["start_seconds"]), float(event["end_seconds"])) == (
        STAMPS[first] / 1000,
        STAMPS[last + 1] / 1000,
    )
    assert int(event["peak_area"]) == max(frame.area for frame in found)
    assert (event["classes"], event["score"]) == ("", f"{max(one.score for f in found for one in f.objects):.3f}")


def test_clips_have_their_lead_in_and_tail_and_short_events_can_be_dropped(clip, found, tmp_path):
    out = shutil.copytree(found.folder, tmp_path / "out")
    graphmod.detect(clip, out, outputs=["clips"], before="1m", after=60)
    with av.open(out / "videos/clip/clips/event-0001.mp4") as movie:
        assert [round(1000 * frame.time) for frame in movie.decode(video=0)] == STAMPS
    assert not graphmod.detect(clip, out, outputs=(), min_length="5s").videos["clip"].events
    with pytest.raises(graphmod.GraphmodError, match="no effect unless clips"):
        graphmod.detect(clip, out, before=1)


def test_tracks_read_back_in_other_libraries(found):
    import motmetrics

    folder, frame = found.folder / "videos/clip", list(found)[45]
    tracks = motmetrics.io.loadtxt(folder / "tracks.txt", "mot15-2D")
    assert set(tracks.index.get_level_values("Id")) == {1}
    left, top, right, bottom = frame.boxes[0]
    assert tracks.loc[46, 1][["X", "Y", "Width", "Height"]].tolist() == [left, top, right - left, bottom - top]
    coco = COCO(folder / "tracks.json")
    np.testing.assert_array_equal(255 * coco.annToMask(coco.imgToAnns[46][0]), frame.mask)
    detections = frame.to_supervision()
    np.testing.assert_array_equal(detections.mask[0], frame.mask > 0)
    assert (detections.tracker_id.tolist(), len(next(iter(found)).to_supervision())) == ([1], 0)


def test_movies_keep_their_times_and_the_pages_work_in_a_browser(found, browser):
    folder, (event,) = found.folder / "videos/clip", found.videos["clip"].events
    with av.open(folder / "overlay.mp4") as movie:
        assert movie.streams.video[0].codec.name == "h264"
        assert [round(1000 * frame.time) for frame in movie.decode(video=0)] == STAMPS
    with av.open(folder / "clips/event-0001.mp4") as movie:
        assert 0 <= len(list(movie.decode(video=0))) - (event.last - event.first + 1) <= 3
    page = browser.new_page()
    for movie in ("overlay.mp4", "clips/event-0001.mp4"):
        page.goto((folder / movie).as_uri())
        page.wait_for_function("document.querySelector('video').currentTime > 0.1")
    page.goto((folder / "summary.html").as_uri())
    assert page.eval_on_selector("#event-1 img", "image => image.naturalWidth") == 160


def test_exported_coco_serves_as_instances(clip, found, tmp_path):
    options = {"path": str(found.folder / "videos/clip/tracks.json")}
    again = graphmod.detect(clip, segmenter="coco", segmenter_options=options, sensitivity=1)
    assert f_measure([frame.mask for frame in again], [frame.mask for frame in found]) > 0.98
    assert json.loads(command("status", found.folder, "--json").stdout)["stages"] == {
        "nodes": "done",
        "outputs": "done",
    }
