"""The edges of one video's graph, in four kinds. Each is a sparse matrix whose product gathers a node's neighbours.

Along a track and through time, edges skip 1, 2, 4, ... nodes, so that a few of them reach far and the graph stays
linear in the video's length.
"""

from collections.abc import Iterable

import numpy as np
import scipy.sparse as sp

from graphmod.graph.knn.neighbors import nearest_neighbors
from graphmod.store.nodes import Nodes

RELATIONS = ("track", "place", "look_alike", "frame")
"""Along a track; at the same place at other times; between look-alikes; and between the instances of a frame."""
_TRACK_SKIPS, _PLACE_SKIPS, _FRAME_SKIPS = (1, 2, 4, 8, 16, 32), (1, 4, 16, 64, 256), (1, 2, 3, 4, 6, 8)
_CELLS = 12
"""A place is a cell of a grid with this many a side."""
_STRETCH, _LOOK_ALIKES = 16, 6
"""Tracks are compared in stretches of that many nodes, each with that many others."""
_APPEARANCE_WIDTH = 5.0
"""Look-alikes this far apart in their appearance columns have a weight of 1/e."""


def relations(nodes: Nodes, tracks: np.ndarray, appearance: np.ndarray) -> list[sp.csr_array]:
    """A float32 (nodes, nodes) matrix for each of `RELATIONS`.

    A row sums to nearly 1 where a node has many such edges and to 0 where it has none, so that a network can tell.
    """
    boxes = nodes.boxes.astype(np.float32)
    sizes, centres = np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(1)), (boxes[:, :2] + boxes[:, 2:]) / 2

    def alike(pairs: np.ndarray) -> np.ndarray:
        return sizes[pairs].min(0) / sizes[pairs].max(0)

    along = _skipping(tracks, _TRACK_SKIPS)
    cells = (centres * _CELLS / nodes.size[::-1]).astype(int) @ (1, _CELLS)
    returning = _skipping(cells, _PLACE_SKIPS)
    returning = returning[:, tracks[returning[0]] != tracks[returning[1]]]
    together = _skipping(nodes.frames, _FRAME_SKIPS, within=-sizes)
    gaps = np.maximum(boxes[together, :2].max(0) - boxes[together, 2:].min(0), 0).max(1)
    nearness = 0.1 + 2 * np.exp(-4 * gaps / sizes[together].max(0))
    look_alikes = _look_alikes(np.c_[appearance, 3 * np.log(sizes)], tracks)
    return [
        _gathering(_symmetric(along, alike(along), len(tracks))),
        _gathering(_symmetric(returning, alike(returning), len(tracks))),
        _gathering(look_alikes),
        _gathering(_symmetric(together, nearness, len(tracks))),
    ]


def _skipping(groups: np.ndarray, skips: Iterable[int], within: np.ndarray | None = None) -> np.ndarray:
    """(2, edges): the nodes of a group that lie each skip apart, in time order or in that of `within`."""
    order = np.argsort(groups, kind="stable") if within is None else np.lexsort((within, groups))
    pairs = np.hstack([np.stack([order[:-skip], order[skip:]]) for skip in skips])
    return pairs[:, groups[pairs[0]] == groups[pairs[1]]]


def _symmetric(pairs: np.ndarray, weights: np.ndarray, count: int) -> sp.csr_array:
    directed = sp.csr_array((weights.astype(np.float32), tuple(pairs)), (count, count))
    return directed + directed.T


def _look_alikes(appearance: np.ndarray, tracks: np.ndarray) -> sp.csr_array:
    """Edges from each node to the middle nodes of the stretches of other tracks that look most like its own."""
    order = np.argsort(tracks, kind="stable")
    place = np.arange(len(order)) - np.searchsorted(tracks[order], tracks[order])
    starts = np.flatnonzero(place % _STRETCH == 0)
    lengths = np.diff(starts, append=len(order))
    middles, stretch = order[starts + lengths // 2], np.repeat(np.arange(len(starts)), lengths)
    found, distances = nearest_neighbors(np.add.reduceat(appearance[order], starts) / lengths[:, None], _LOOK_ALIKES)
    weights = np.exp(-np.square(distances / _APPEARANCE_WIDTH)) * (tracks[middles[found]] != tracks[middles, None])
    edges = np.repeat(order, found.shape[1]), middles[found][stretch].ravel()
    return sp.csr_array((weights[stretch].ravel().astype(np.float32), edges), (len(order),) * 2)


def _gathering(weights: sp.csr_array) -> sp.csr_array:
    return sp.csr_array(sp.diags_array(1 / (weights.sum(1) + np.float32(1))) @ weights)
