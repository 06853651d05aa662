import pytest

from graphmod import GraphmodError, Instance
from tests.segment.helpers import nodes


class Bright:
    def __init__(self, level, frames=None):
        self.level, self.frames = level, frames

    def segment(self, clip):
        return [[Instance.from_mask(frame[..., 0] > self.level, category="lamp")] for frame in clip][: self.frames]


def test_a_users_own_segmenter(videos):
    own = {"segmenter": "tests.segment.test_plugins:Bright"}
    assert nodes(videos, segmenter_options={"level": 50}, **own)[0] == ("x/a", 1, [6, 4, 16, 12], "lamp")
    assert nodes(videos, segmenter_options={"level": 200}, **own) == []
    for settings, cause in (
        (own | {"segmenter_options": {"levle": 1}}, "segmenter_options"),
        (own | {"segmenter_options": {"level": 1, "frames": 1}}, "frame 2: Bright gave nothing"),
        ({"segmenter": "absent:Class"}, "cannot import"),
    ):
        with pytest.raises(GraphmodError, match=cause):
            nodes(videos, **settings)
