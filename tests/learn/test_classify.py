import numpy as np

from graphmod.learn.classify import _with_hysteresis
from tests.track.helpers import nodes_of


def accepted(scores, rate):
    """The frames that move, given a score for each frame that has a node."""
    nodes = nodes_of([(frame, 0, 0) for frame in scores], rate)
    return nodes.frames[_with_hysteresis(np.array(list(scores.values())), nodes, nodes.frames, 0.6) > 0].tolist()


def test_doubtful_nodes_count_only_near_a_sure_one():
    assert accepted({1: 0.3, 2: 0.9, 3: 0.3, 500: 0.5, 501: 0.5}, rate=25) == [1, 2, 3]


def test_one_frame_alone_is_an_object_only_where_frames_are_far_apart():
    scores = {1: 0.9, 9: 0.9, 10: 0.9}
    assert (accepted(scores, rate=25), accepted(scores, rate=0.35)) == ([9, 10], [1, 9, 10])


def test_a_speck_needs_a_sure_node_in_its_own_track():
    nodes, scores = nodes_of([(frame, 0, 0) for frame in range(1, 7)]), np.array([0.9, 0.9, 0.3, 0.3, 0.3, 0.8])
    nodes.boxes[2:, 2:] = 2
    assert (_with_hysteresis(scores, nodes, np.array([0, 0, 1, 1, 2, 2]), 0.6) > 0).tolist() == [1, 1, 0, 0, 1, 1]
