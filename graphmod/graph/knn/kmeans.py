"""Rough k-means, in time that grows in step with the points however many centres there are."""

import numpy as np
import scipy.sparse as sp

from graphmod.graph.knn.nearest import nearest
from graphmod.threads import in_threads, slices

_COMPARED = 2048
"""Most centres that one point is compared with."""


def k_means(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, columns) centres, by five steps of Lloyd's algorithm on about 24 points each. Cells need no better."""
    sample = points[rng.permutation(len(points))[: 24 * count + 2000]]
    centres = sample[:count].copy()
    for _ in range(5):
        home = nearest_centres(sample, centres, 1)[0][:, 0]
        sizes = np.bincount(home, minlength=len(centres))
        sums = sp.csr_array((np.ones(len(home), np.float32), (home, np.arange(len(home)))), (len(centres), len(home)))
        centres[sizes > 0] = (sums @ sample)[sizes > 0] / sizes[sizes > 0, None]
    return centres


def nearest_centres(points: np.ndarray, centres: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each point's `count` nearest centres and their distances, both (points, count)."""
    if len(centres) <= _COMPARED or len(points) <= _COMPARED:
        parts = [(np.arange(rows.start, rows.stop), np.arange(len(centres))) for rows in slices(len(points), 4096)]
    else:  # Only the centres around a point's region are compared with it.
        regions = k_means(centres, len(centres) // 32, np.random.default_rng(0))
        inside = members(nearest_centres(points, regions, 1)[0], len(regions))
        around = [some for rows in slices(len(regions), _COMPARED) for some in _around(regions[rows], centres)]
        parts = [(rows, chosen) for rows, chosen in zip(inside, around, strict=True) if len(rows)]
    near, distances = np.empty((len(points), count), np.int32), np.empty((len(points), count), np.float32)

    def search(part: tuple[np.ndarray, np.ndarray]) -> None:
        rows, chosen = part
        both = np.concatenate([centres[chosen], points[rows]])
        found, distances[rows] = nearest(both, np.arange(len(chosen), len(both)), np.arange(len(chosen)), count)
        near[rows] = chosen[found]

    in_threads(search, parts)
    return near, distances


def _around(regions: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.argpartition((centres**2).sum(1) - 2 * regions @ centres.T, _COMPARED)[:, :_COMPARED].copy()


def members(cells: np.ndarray, count: int) -> list[np.ndarray]:
    """For each of `count` cells, the rows of `cells` that name it. Negative entries name none."""
    named = cells >= 0
    starts = np.r_[0, np.cumsum(named.sum(1))]
    by_cell = sp.csr_array((np.ones(starts[-1], bool), cells[named], starts), (len(cells), count)).tocsc()
    return np.split(by_cell.indices.astype(np.intp), by_cell.indptr[1:-1])
