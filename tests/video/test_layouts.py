"""Datasets' folders are read as their authors meant them."""

import shutil

import numpy as np
import scipy.io

from graphmod.video.dataset import find_videos
from tests.helpers import load, save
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
