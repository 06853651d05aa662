import csv
import json
from itertools import count, islice

import av
import numpy as np
import pytest
from pycocotools.coco import COCO

import graphmod
from graphmod import GraphmodError, IncompleteError
from graphmod.detection.controls import Region, seconds
from graphmod.detection.outputs import OUTPUTS
from graphmod.detection.stream import DELAY
from graphmod.learn import classify
from graphmod.synthetic.scene import Scene
from tests.helpers import command, f_measure, frames_of, load, save, walker, write_video

STAMPS = [40 * at + 700 * (at >= 30) for at in range(90)]
"""Milliseconds, with a pause."""


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("in") / "clip.mp4", walker()[0], stamps=STAMPS)


@pytest.fixture(scope="module")
def found(clip, tmp_path_factory):
    return graphmod.detect(clip, tmp_path_factory.mktemp("out"), outputs=OUTPUTS)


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
        assert len(list(movie.decode(video=0))) == event.last - event.first + 1
    page = browser.new_page()
    page.goto((folder / "overlay.mp4").as_uri())
    page.wait_for_function("document.querySelector('video').currentTime > 0.1")
    page.goto((folder / "summary.html").as_uri())
    assert page.eval_on_selector("#event-1 img", "image => image.naturalWidth") == 160


def test_controls(clip, found, tmp_path):
    def masks(**controls):
        return np.array([frame.mask > 0 for frame in graphmod.detect(clip, tmp_path, **controls)])

    plain, half = np.array([frame.mask > 0 for frame in found]), np.zeros((120, 160), bool)
    half[:, :80] = True
    for roi in ("0,0 79,0 79,119 0,119", save(tmp_path / "half.png", half[::2, ::2]), half):
        np.testing.assert_array_equal(masks(roi=roi), plain & half)
    assert not masks(min_area=5000).any()
    assert masks(sensitivity=0).sum() < plain.sum() <= masks(sensitivity=1).sum()
    assert len(masks(start="0:02", end=3)) == 25
    assert min(path.name for path in (tmp_path / "masks/clip").iterdir()) == "bin000034.png"
    for controls, cause in (
        ({"start": 99}, "lasts 4.30 s"),
        ({"classes": ["car"]}, "accurate"),
        ({"roi": np.ones((9, 90))}, "not the shape"),
    ):
        with pytest.raises(GraphmodError, match=cause):
            masks(**controls)


@pytest.mark.parametrize("text", ["90", "90s", "1m30s", "1:30", "00:01:30.000", "1.5min"])
def test_times(text):
    assert seconds("start", text) == 90


@pytest.mark.parametrize(
    "text",
    [
        "[[[1, 2], [9, 2], [9, 8]]]",
        "1,2 9,2 9,8",
        "\ufeffZone 1\r\nx;y\r\n1;2\r\n\r\n9;2\r\n9;8\r\n",
        "(1, 2), (9, 2), (9.0, 8)",
    ],
)
def test_polygon_files_as_people_write_them(tmp_path, text):
    (tmp_path / "roi.txt").write_text(text, newline="")
    np.testing.assert_array_equal(Region.of(tmp_path / "roi.txt").polygons, [[[1, 2], [9, 2], [9, 8]]])


def test_one_broken_input_does_not_stop_the_rest(clip, tmp_path):
    (tmp_path / "broken.mp4").write_bytes(b"not a video")
    done = command(
        "detect", tmp_path / "broken.mp4", clip, tmp_path / "absent.mp4", "-o", tmp_path / "out", "--no-masks"
    )
    assert done.returncode == 1
    assert sorted(line.split(": ")[1] for line in done.stderr.splitlines()) == [
        str(tmp_path / n) for n in ("absent.mp4", "broken.mp4")
    ]
    assert "clip: 90 frames, 1 event" in done.stdout
    assert not list((tmp_path / "out").glob("masks/*/*")) + list((tmp_path / "out").glob("logs/*"))
    with pytest.raises(IncompleteError, match=r"broken\.mp4"):
        graphmod.detect(tmp_path / "broken.mp4")


@pytest.mark.parametrize(
    "change",
    [lambda a: a[..., 1], lambda a: a[..., 1].astype(np.uint16) * 4 + 7000, lambda a: a / 255, lambda a: list(a)],
    ids=["grey", "16-bit", "float", "list"],
)
def test_arrays(change):
    frames, truth = walker()
    result = graphmod.detect(change(frames[:, :119, :157]))
    assert f_measure([frame.mask for frame in result], truth[:, :119, :157]) > 0.8


def test_4k_and_rotation(tmp_path):
    frames, truth = (np.repeat(np.repeat(part[30:54:2], 18, 1), 24, 2) for part in walker())
    path = write_video(tmp_path / "phone.mov", frames, rotation=-90, options={"preset": "ultrafast"})
    assert f_measure([frame.mask for frame in graphmod.detect(path)], np.rot90(truth, -1, (1, 2))) > 0.75


def test_an_endless_stream_is_answered_within_its_delay():
    (frames, truth), buffer, read = walker(), np.empty((120, 160, 3), np.uint8), []

    def camera():
        for index in count():
            read.append(index)
            buffer[:] = frames[index % 90]
            yield buffer

    answers = [(frame, read[-1]) for frame in islice(graphmod.detect(camera()), 180)]
    assert [frame.index for frame, _ in answers] == list(range(180))
    assert max(latest - frame.index for frame, latest in answers) <= DELAY
    assert f_measure([frame.mask for frame, _ in answers], np.tile(truth, (2, 1, 1))) > 0.8
    assert [len(list(graphmod.detect(iter(frames[:n])))) for n in (0, 1, 33)] == [0, 1, 33]


def test_a_scene_cut_is_survived_and_blocks_agree(monkeypatch):
    frames, truth = (np.concatenate(parts * 2) for parts in zip(walker(), walker(seed=8), strict=True))
    masks = [frame.mask for frame in graphmod.detect(frames)]
    assert f_measure(masks, truth) > 0.8
    monkeypatch.setattr(classify, "BLOCK", 10)
    np.testing.assert_array_equal([frame.mask for frame in graphmod.detect(frames)], masks)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("effect", ["night", "pan", "light"])
def test_no_events_where_nothing_moves(effect, seed):
    assert graphmod.detect(frames_of(Scene(seed, ("empty", effect)))).videos["video"].events == []


def test_pure_noise_gives_no_events():
    noise = np.random.default_rng(0).integers(0, 256, (40, 120, 160), np.uint8)
    assert graphmod.detect(noise).videos["video"].events == []


def test_exported_coco_serves_as_instances(clip, found, tmp_path):
    options = {"path": str(found.folder / "videos/clip/tracks.json")}
    again = graphmod.detect(clip, segmenter="coco", segmenter_options=options, sensitivity=1)
    assert f_measure([frame.mask for frame in again], [frame.mask for frame in found]) > 0.98
    assert json.loads(command("status", found.folder, "--json").stdout)["stages"] == {
        "nodes": "done",
        "outputs": "done",
    }


@pytest.mark.parametrize(
    "ending", [None, np.zeros((9, 9)), ConnectionError("camera unplugged")], ids=["None", "size", "error"]
)
def test_a_stream_that_fails_still_delivers_the_frames_read(ending):
    def camera():
        yield from walker()[0][30:40]
        if isinstance(ending, Exception):
            raise ending
        yield ending

    delivered = []
    with pytest.raises((GraphmodError, ConnectionError), match=r"frame 11|unplugged"):
        delivered.extend(frame.index for frame in graphmod.detect(camera()))
    assert delivered == list(range(10))
