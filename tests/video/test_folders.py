"""Folders of pictures."""

import numpy as np
import pytest

from graphmod import GraphmodError
from graphmod.video.dataset import find_videos
from tests.helpers import save
from tests.video.helpers import flat, frames


def test_deep_images_use_their_own_range(tmp_path):
    for number, level in enumerate((7000, 7400, 8000), 1):
        save(tmp_path / f"{number}.png", np.full((8, 8), level, np.uint16))
    assert [frame[0, 0, 0] for frame in frames(find_videos([tmp_path])[0])] == [0, 102, 255]


def test_two_sequences_in_one_folder_are_refused(tmp_path):
    for name in ("in1.png", "in2.png", "in2 - Copy.png"):
        save(tmp_path / name, flat(0))
    with pytest.raises(GraphmodError, match="keep one sequence"):
        frames(find_videos([tmp_path])[0])


def test_frames_named_by_their_times_are_one_sequence(tmp_path):
    for name in ("t1.png", "t1.05.png", "t1.5.png", "t2.05.png"):
        save(tmp_path / name, flat(0))
    assert len(frames(find_videos([tmp_path])[0])) == 4
