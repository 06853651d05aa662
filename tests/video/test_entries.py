"""Every entry of a folder is taken or named, and no bad one hides the others."""

import os
from itertools import permutations

import numpy as np
import pytest

from graphmod import GraphmodError
from graphmod.video import images
from graphmod.video.dataset import find_videos
from tests.helpers import save

PICTURE = np.zeros((8, 12), np.uint8)


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        save(root / name, PICTURE) if name.endswith((".jpg", ".png")) else (root / name).touch()
    return [root / name for name in names]


def names(*paths, failures=None):
    return [video.name for video in find_videos(paths, failures)]


def test_bad_entries_are_noted_and_the_rest_are_found(tmp_path, monkeypatch):
    make(tmp_path, "a.mp4", "lost+found/b.mp4", "z/input/1.png", "z/input/2.png", "z/gt/7.png", "zz/c.mp4")
    (tmp_path / "gone.mp4").symlink_to("nowhere")
    os.mkfifo(tmp_path / "pipe.mp4")
    children = images.children

    def as_another_user(folder):
        if folder.name == "lost+found":
            raise PermissionError(13, "Permission denied")
        return children(folder)

    monkeypatch.setattr(images, "children", as_another_user)
    assert names(tmp_path, failures=(failures := {})) == ["a", "zz/c"]
    assert set(failures) == {str(tmp_path / name) for name in ("gone.mp4", "pipe.mp4", "lost+found", "z")}
    with pytest.raises(GraphmodError, match="found: cannot read the folder"):
        names(tmp_path)


def test_thumbnails_hide_no_video(tmp_path):
    make(tmp_path, "input/thumb1.jpg", "input/a.mp4", "b.mp4", "c/v1.mp4", "c/v1.jpg", "c/v2.mp4", "c/v2.jpg")
    assert names(tmp_path) == ["b", "c/v1", "c/v2", "input/a"]
    assert names(tmp_path / "input") == ["a"]
    make(tmp_path, "input/thumb2.jpg")
    assert set(names(tmp_path)) == {tmp_path.name, "b", "c/v1", "c/v2", "input/a"}


def test_recorders_suffixes_are_videos_and_other_files_are_named(tmp_path, caplog):
    make(tmp_path, "a.264", "b.265", "c.m2t", "d.MOD", "e.xyz", "Thumbs.db", *(f"{n}.xml" for n in range(20)))
    assert names(tmp_path, failures={}) == ["a", "b", "c", "d"]
    assert caplog.messages == [f"{tmp_path}: passed over, as no footage: 20 files from 0.xml to 19.xml, e.xyz"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["a.mp4", "a.avi", "b.mp4"], ["a.mp4", "a.avi", "b"]),
        (["cam1/clip.mp4", "cam2/clip.mp4"], ["cam1/clip", "cam2/clip"]),
        (["x/day/clip.mp4", "y/day/clip.mp4"], ["x/day/clip", "y/day/clip"]),
        (["x/a.mp4", "x/a.avi", "y/a.mp4"], ["x/a.mp4", "x/a.avi", "y/a.mp4"]),
        (["A.mp4", "a.mp4"], ["A", "a.mp4"]),
    ],
)
def test_namesakes_get_distinct_names_in_any_order(tmp_path, files, expected):
    paths = make(tmp_path, *files)
    for order in permutations(paths):
        assert {video.path: video.name for video in find_videos(order)} == dict(zip(paths, expected, strict=True))


def test_a_file_that_is_given_twice_is_one_video(tmp_path):
    (path,) = make(tmp_path, "a.mp4")
    assert names(path, tmp_path, path) == ["a"]


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp"])
def test_a_cut_or_odd_picture_is_damage_and_keeps_its_place(tmp_path, suffix):
    noise = np.random.default_rng(0).integers(0, 255, (6, 40, 60, 3), np.uint8)
    paths = [save(tmp_path / f"input/{number}{suffix}", frame) for number, frame in enumerate(noise, 1)]
    for number in range(1, 7):
        save(tmp_path / f"gt/{number}.png", np.full((40, 60), 255, np.uint8))
    save(paths[0], noise[0, :20])
    paths[3].write_bytes(paths[3].read_bytes()[:1500])
    (video,) = find_videos([tmp_path])
    timeline = video.frames.scan()
    assert (timeline.size, timeline.damaged.nonzero()[0].tolist()) == ((40, 60), [0, 3])
    first, fourth = timeline.damage_report("v").values()
    assert f"{paths[0]}: is 60x20" in first and f"{paths[3]}: cannot read" in fourth
    frames = list(video.frames.read(timeline, range(6)))
    np.testing.assert_array_equal(frames[4], images.read_image(paths[4]))
    assert [truth is None for truth in video.read_truth(timeline, range(6))] == timeline.damaged.tolist()
