"""A recorder's consecutive files as one video."""

from datetime import datetime

import numpy as np
import pytest

from graphmod.video.dataset import find_videos
from graphmod.video.joined import join_files
from graphmod.video.timeline import Timeline
from tests.helpers import write_video


def joined(folder):
    return join_files(find_videos([folder]), {})


@pytest.mark.parametrize(
    "cameras",
    [
        [["c9.mp4", "c10.mp4"]],
        [["REC9999.avi", "REC0001.avi"]],
        [["morning.mp4", "noon.mp4"]],
        [["31-01-2024_23-59-00.mp4", "01-02-2024_00-00-00.mp4"]],
        [["ch1_001.mp4", "ch1_002.mp4"], ["ch2_001.mp4", "ch2_002.mp4"]],
        [["20240101_120000_F.mp4", "20240101_120100_F.mp4"], ["20240101_120000_R.mp4", "20240101_120100_R.mp4"]],
    ],
)
def test_each_cameras_files_are_joined_in_order(tmp_path, cameras):
    for name in (name for names in cameras for name in names):
        (tmp_path / name).touch()
    videos = joined(tmp_path)
    assert [[path.name for path in video.frames.sources()] for video in videos] == cameras
    assert len({video.name for video in videos}) == len(cameras)


def test_a_missing_file_is_a_pause_and_an_unreadable_one_is_damage(tmp_path):
    for second, level in ((1, 50), (2, 100), (31, 150)):
        write_video(tmp_path / f"yard/20240101_1200{second:02}.mp4", np.full((25, 16, 16, 3), level, np.uint8))
    (tmp_path / "yard/20240101_120003.mp4").write_bytes(b"no video")
    (video,) = joined(tmp_path / "yard")
    timeline = Timeline.from_arrays(video.frames.scan().to_arrays())
    assert (video.name, timeline.count) == ("yard", 75)
    assert (*timeline.times()[[25, 50]], timeline.ends()[49]) == pytest.approx((1, 30, 2))
    assert timeline.time_of_day(50) == datetime(2024, 1, 1, 12, 0, 31)
    assert [(one.start, "120003.mp4" in one.message) for one in timeline.damage] == [(50, True)]
    levels = [frame.mean() for frame in video.frames.read(timeline, [24, 25, 49, 50])]
    assert levels == pytest.approx([50, 100, 100, 150], abs=2)
