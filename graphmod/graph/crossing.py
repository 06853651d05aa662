"""Edges that cross videos.

A node's nearest neighbours are mostly the same object in the next frames, so few labels ever reach a test video along
them. Here each node is also joined to its nearest landmarks in other videos. The landmarks are a sample in which every
video has an equal part, so the time is linear in the nodes, and no long video drowns the others.
"""

from collections.abc import Collection

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from graphmod.graph.knn.nearest import nearest
from graphmod.graph.knn.sample import principal_axes
from graphmod.graph.weights import undirected
from graphmod.store.spilled import Matrix
from graphmod.threads import in_threads, slices

_LANDMARKS = 2048
"""Enough to cover a dataset's kinds of node, and few enough that each has many labelled nodes among its neighbours."""
_WIDE = 256
"""A table with more columns is searched on its leading principal axes, which takes a fraction of the time."""


def crossing_graph(table: Matrix, spans: Collection[slice], k: int, seed: int = 0) -> sp.csr_array:
    """(nodes, nodes) symmetric weights that join each row of `table` to its `k` nearest landmarks in other videos.

    `spans` are the videos' rows. A weight is exp(-d^2 / s^2), where s is the mean distance of that node's k landmarks
    (Zelnik-Manor and Perona's local scaling). With one scale for all, a video unlike the others would be cut off.
    """
    rng, spans = np.random.default_rng(seed), [span for span in spans if span.stop > span.start]
    if len(spans) < 2 or not k:
        return sp.csr_array((len(table), len(table)), dtype=np.float32)
    each = max(1, _LANDMARKS // len(spans))
    drawn = np.concatenate([span.start + rng.permutation(span.stop - span.start)[:each] for span in spans])
    landmarks = np.sort(rng.permutation(drawn)[:_LANDMARKS]).astype(np.int32)
    axes = principal_axes(table[landmarks], rng)[1] if table.shape[1] > _WIDE else None
    indices, weights = np.zeros((len(table), k), np.int32), np.zeros((len(table), k), np.float32)

    def points(rows: np.ndarray | slice) -> np.ndarray:
        return table[rows] if axes is None else table[rows] @ axes.T

    def search(task: tuple[slice, slice]) -> None:
        span, rows = task
        others = np.flatnonzero((landmarks < span.start) | (landmarks >= span.stop))
        both, count = np.concatenate([known, points(rows)]), min(k, len(others))
        found, distances = nearest(both, np.arange(len(known), len(both)), others, count)
        scale = np.maximum(distances.mean(1, keepdims=True), np.float32(1e-12))
        indices[rows, :count], weights[rows, :count] = landmarks[found], np.exp(-np.square(distances / scale))

    known = points(landmarks)
    blocks = ((span, part) for span in spans for part in slices(span.stop - span.start, 4096))
    with threadpool_limits(1, "blas"):
        in_threads(search, [(span, slice(span.start + part.start, span.start + part.stop)) for span, part in blocks])
    return undirected(indices, weights)
