import numpy as np

from graphmod.learn.classify import _with_hysteresis
from tests.track.helpers import nodes_of


def accepted(scores, rate):
    """The frames that move, given a score for each frame that has a node."""
    nodes = nodes_of([(frame, 0, 0) for frame in scores], rate)
    return nodes.frames[_with_hysteresis(np.array(list(scores.values())), nodes, 0.6) > 0].tolist()


def test_doubtful_nodes_count_only_near_a_sure_one():
    assert accepted({1: 0.3, 2: 0.9, 3: 0.3, 500: 0.5, 501: 0.5}, rate=25) == [1, 2, 3]


def test_one_frame_alone_is_an_object_only_where_frames_are_far_apart():
    scores = {1: 0.9, 9: 0.9, 10: 0.9}
    assert (accepted(scores, rate=25), accepted(scores, rate=0.35)) == ([9, 10], [1, 9, 10])
