import numpy as np

from graphmod.graph.relations import RELATIONS, relations
from graphmod.track.tracker import follow
from tests.track.helpers import nodes_of


def test_each_kind_of_edge_joins_what_its_name_says():
    """A leaf shows twice at one place, and a walker passes elsewhere all the while."""
    leaf = [(frame, 300, 20) for frame in (*range(1, 5), *range(30, 34))]
    nodes = nodes_of(leaf + [(frame, 5 * frame, 150) for frame in range(1, 41)])
    tracks, is_leaf = follow(nodes), nodes.boxes[:, 1] == 20
    edges = dict(zip(RELATIONS, relations(nodes, tracks, 30.0 * is_leaf[:, None]), strict=True))
    assert all(0 < matrix.sum(1).max() < 1 for matrix in edges.values())
    same_track, both_leaves = tracks[:, None] == tracks, is_leaf[:, None] & is_leaf
    allowed = {
        "track": same_track,
        "place": both_leaves & ~same_track,
        "look_alike": both_leaves & ~same_track,
        "frame": (nodes.frames[:, None] == nodes.frames) & ~same_track,
    }
    for name, matrix in edges.items():
        joined = matrix.toarray() > 1e-3
        assert joined[is_leaf].any(1).all(), name
        assert not (joined & ~allowed[name]).any(), name


def test_a_lone_node_has_no_edges():
    assert not any(matrix.nnz for matrix in relations(nodes_of([(1, 0, 0)]), np.zeros(1, int), np.zeros((1, 3))))
