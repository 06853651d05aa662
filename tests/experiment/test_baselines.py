from statistics import fmean

import pytest

from graphmod.experiment import baselines
from graphmod.video.dataset import find_videos


@pytest.mark.parametrize(("name", "least"), [("mog2", 0.33), ("knn", 0.39)])
def test_the_subtractors_are_not_understated_on_grey_video(shared, monkeypatch, name, least):
    """With shadows dropped and no first pass, both score under 0.1 here."""
    monkeypatch.setattr(baselines, "_HELD_BYTES", 2_000_000)
    counts = (baselines.baseline_counts(name, video, video.frames.scan()) for video in find_videos([shared / "ucsd"]))
    assert fmean(one.metrics()["f_measure"] for one in counts) > least
