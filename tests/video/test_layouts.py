"""Datasets' folders are read as their authors meant them."""

import re
import shutil
from itertools import product

import numpy as np
import pytest
import scipy.io
from PIL import Image

from graphmod.video.dataset import find_videos
from tests.helpers import load, save, write_video
from tests.video.helpers import flat, frames, truths


def test_cdnet_layout_with_strays_and_withheld_truth(tmp_path):
    video = tmp_path / "night" / "Street"
    for number, level in enumerate((85, 255, 170, 0), 1):
        save(video / "Input" / f"in{number:06}.JPG", flat(40 * number))
        save(video / "GroundTruth" / f"gt{number:06}.PNG", flat(level))
    save(video / "Input" / "in000005.JPG", flat(9))
    save(video / "ROI.jpg", flat(255))
    save(video / "ROI.bmp", flat(0, (8, 20)))
    (video / "Input" / "Thumbs.db").write_bytes(b"x")
    (video / "Input" / "._in000001.JPG").write_bytes(b"x")
    (video / "temporalROI.txt").write_text("2 6")
    (found,) = find_videos([tmp_path])
    assert (found.name, found.category) == ("night/Street", "night")
    assert truths(found) == [None, 255, None, 0, None]
    assert [video.name for path in (video, video / "Input") for video in find_videos([path])] == ["Street"] * 2


def test_sbi_counts_from_zero_and_ucsd_is_unpadded(tmp_path):
    for number in range(3):
        save(tmp_path / "sbi/Candela_m1.10/input" / f"Candela_m1.10_{number:06}.png", flat(number))
        save(tmp_path / "sbi/Candela_m1.10/groundtruth" / f"gt{number:06}.png", flat(number == 0))
    for number in range(1, 12):
        save(tmp_path / "u/JPEGS/birds" / f"frame_{number}.png", flat(number))
    (tmp_path / "u/GT_matlab").mkdir()
    scipy.io.savemat(tmp_path / "u/GT_matlab/birds_GT.mat", {"GT": np.dstack([flat(0), flat(1)])})
    sbi, ucsd = find_videos([tmp_path / "sbi", tmp_path / "u"])
    assert (sbi.name, truths(sbi)) == ("Candela_m1.10", [255, 0, 0])
    assert [frame[0, 0, 0] for frame in frames(ucsd)] == list(range(1, 12))
    assert (ucsd.name, ucsd.category, truths(ucsd)) == ("JPEGS/birds", "ucsd", [0, 255] + [None] * 9)


def test_real_datasets(shared, tmp_path):
    videos = {video.name: video for video in find_videos(shared / name for name in ("cdnet", "ucsd", "sbi", "clips"))}
    assert {"baseline/highway", "JPEGS/birds", "Foliage", "shop"} < set(videos)
    assert sum(level is not None for level in truths(videos["JPEGS/peds"])) == 25
    assert videos["Foliage"].frames.number(0) == 0
    assert len(frames(videos["shop"])) > 10
    traffic = videos["cameraJitter/traffic"]
    before, inside = traffic.read_truth(traffic.frames.scan(), [898, 1000])
    assert before is None
    assert set(np.unique(inside)) == {0, 50, 170, 255}
    assert load(shutil.copy(traffic.roi, tmp_path)).shape != inside.shape


def test_a_real_video_file_beside_its_masks(shared):
    videos = {video.name: video for video in find_videos(shared / name for name in ("field", "davis", "fbms", "mot"))}
    assert (videos["bear"].category, videos["cars2"].category) == ("davis", "fbms")
    assert videos["TUD-Campus"].truth is None
    assert [at for at, level in enumerate(truths(videos["cars2"]), 1) if level is not None] == [1, 10, 20, 30]


def boxes(*values, background=0, dtype=np.uint8):
    """A mask with a 2x2 box of each value along its top."""
    mask = np.full((8, 12, *np.shape(background)), background, dtype)
    for at, value in enumerate(values):
        mask[:2, 2 * at : 2 * at + 2] = value
    return mask


def top_rows(video, boxes=4):
    timeline = video.frames.scan()
    found = video.read_truth(timeline, range(timeline.count))
    return [None if truth is None else truth[0, : 2 * boxes : 2].tolist() for truth in found]


@pytest.fixture
def davis(tmp_path):
    root = tmp_path / "DAVIS"
    for name, resolution in product(("bear", "dog"), ("480p", "1080p")):
        for number, mask in enumerate((boxes(1, 7, 255), boxes(0, 0, 255))):
            save(root / f"JPEGImages/{resolution}/{name}/{number:05}.jpg", flat(90))
            image = Image.fromarray(mask)
            image.putpalette([0, 0, 0, 128, 0, 0, *[128] * 3 * 253, 255, 255, 255])
            (folder := root / f"Annotations/{resolution}/{name}").mkdir(parents=True, exist_ok=True)
            image.save(folder / f"{number:05}.png")
    (root / "ImageSets/2017").mkdir(parents=True)
    (root / "ImageSets/2017/val.txt").write_text("dog\n")
    return root


@pytest.mark.parametrize("typed", ["", "JPEGImages", "JPEGImages/480p", "JPEGImages/1080p", "JPEGImages/480p/bear"])
def test_davis_2017_from_any_of_its_folders(davis, typed):
    bear, *others = find_videos([davis / typed])
    assert (bear.name, bear.category) == ("bear", "DAVIS")
    assert [video.name for video in others] == ([] if "bear" in typed else ["dog"])
    assert top_rows(bear) == [[255, 255, 170, 0], [0, 0, 170, 0]]


def test_davis_2016_has_grey_masks_some_with_alpha(davis):
    save(davis / "Annotations/480p/bear/00000.png", boxes(255))
    save(davis / "Annotations/480p/bear/00001.png", np.dstack([boxes(0, 255), flat(255)]))
    assert top_rows(find_videos([davis])[0]) == [[255, 0, 0, 0], [0, 255, 0, 0]]


@pytest.mark.parametrize(
    ("mask", "pixels", "background"),
    [
        ("cars_02.pgm", boxes(85, 170, 255), 0),
        ("cars_0002_gt.ppm", boxes((255, 0, 0), (0, 0, 0), (0, 9, 255), background=(255,) * 3), 0xFFFFFF),
    ],
)
def test_fbms_masks_are_read_by_their_definition(tmp_path, mask, pixels, background):
    for number in (1, 2, 3):
        save(tmp_path / f"Trainingset/cars/cars_{number:02}.jpg", flat(90))
    folder = save(tmp_path / "Trainingset/cars/GroundTruth" / mask, pixels).parent
    save(folder / "cars_0002_PROB_gt.pgm", flat(200))
    (folder / "carsDef.dat").write_text(
        f"Total number of regions:\r\n4\r\nScale of region 0:\r\n{background}\r\n\r\n"
        f"Frame number:\r\n1\r\nFile name:\r\n{mask}\r\nInput file name:\r\ncars_02.ppm\r\n"
    )
    (video,) = find_videos([tmp_path])
    assert (video.name, top_rows(video)) == ("Trainingset/cars", [None, [255, 255, 255, 0], None])


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("folder", ["groundtruth", "masks", "clip_gt", "GT/clip"])
def test_a_video_file_beside_its_masks(tmp_path, folder, first):
    path = write_video(tmp_path / "clip.mp4", np.zeros((3, 8, 12, 3), np.uint8))
    save(tmp_path / folder / f"{first:05}.png", boxes(255))
    save(tmp_path / folder / f"{first + 2:05}.png", boxes(0, 255))
    for typed in (tmp_path, path):
        (video,) = find_videos([typed])
        assert (video.name, top_rows(video, 2)) == ("clip", [[255, 0], None, [0, 255]])


@pytest.mark.parametrize(
    ("masks", "expected"),
    [
        ([boxes(1, 2, 3), boxes(2)], [[255, 255, 255, 0], [255, 0, 0, 0]]),
        ([boxes(1, 255), boxes(255)], [[255, 170, 0, 0], [170, 0, 0, 0]]),
        ([boxes(60, 120, 255), boxes(60)], [[255, 255, 255, 0], [255, 0, 0, 0]]),
        ([boxes(128, 255), boxes(128)], [[170, 255, 0, 0], [170, 0, 0, 0]]),
        ([boxes(1, 254, 255), boxes(2)], [[0, 255, 255, 0], [0, 0, 0, 0]]),
        ([boxes(50, 85, 170, 255), boxes(50)], [[50, 85, 170, 255], [50, 0, 0, 0]]),
        ([boxes(2001, 10_000, dtype=np.uint16)] * 2, [[255, 170, 0, 0]] * 2),
        ([boxes((128, 0, 0), (224, 224, 192), background=(0, 0, 0))] * 2, [[255, 170, 0, 0]] * 2),
    ],
    ids=["ids", "void", "greys", "trimap", "lossy", "cdnet", "16-bit", "colours"],
)
def test_a_videos_masks_settle_their_encoding_together(tmp_path, masks, expected):
    for number, mask in enumerate(masks):
        save(tmp_path / f"frames/{number}.png", flat(90))
        save(tmp_path / f"masks/{number}.png", mask)
    (video,) = find_videos([tmp_path])
    assert top_rows(video) == expected


def test_the_dry_run_shows_frames_truth_and_the_share_that_moves(davis, cli):
    done = cli("run", davis, "--dry-run")
    (line,) = (line for line in done.out.splitlines() if "masks in" in line and "bear" in line)
    assert re.split(r"\s{2,}", line.strip()) == [
        *("bear", "2 images in JPEGImages/480p/bear, 12x8", "2 masks in Annotations/480p/bear"),
        *(f"{8 / 184:.1%}", f"{8 / 192:.1%}", "object ids; 255 is not scored"),
    ]
    assert "1080p" in done.err
