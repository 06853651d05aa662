"""Approximate neighbours from overlapping k-means cells.

Each point asks for neighbours in its own cell and is offered as a candidate in its few nearest cells. How many is
measured on the data: enough to reach `RECALL` on a sample whose true neighbours are known. Nearby cells form a
shard, and a worker sees only its shard's rows.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from graphmod.graph.nearest import nearest
from graphmod.runner import cores

RECALL = 0.975
_CELL, _SHARD, _DIMENSIONS, _PROBED, _MOST_PROBES = 224, 32768, 32, 256, 48


@dataclass(frozen=True)
class Shard:
    ids: np.ndarray
    """The table rows that `points` holds."""
    points: np.ndarray
    cells: list[tuple[np.ndarray, np.ndarray]]
    """Each cell's queries and candidates, as rows of `points`."""


@dataclass(frozen=True)
class SearchShard:
    k: int
    device: str

    def __call__(self, shard: Shard) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The table rows of a shard's queries, of their neighbours, and the distances."""
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(cores()) as pool:
            found = list(
                pool.map(lambda cell: nearest(shard.points, cell[0], cell[1], self.k, self.device), shard.cells)
            )
        queries = np.concatenate([queries for queries, _ in shard.cells])
        best, distances = (np.concatenate(column) for column in zip(*found, strict=True))
        return shard.ids[queries], shard.ids[best].astype(np.int32), distances


def shards(points: np.ndarray, rows: np.ndarray, k: int, seed: int, device: str, gather: bool) -> Iterator[Shard]:
    """Plan the search among `rows` of `points`. Without `gather`, shards refer to the table instead of copying."""
    rng = np.random.default_rng(seed)
    flat = _project(points, rows, rng)
    centres = _k_means(flat, max(1, len(rows) // max(_CELL, 4 * k)), rng)
    asked = rng.choice(len(rows), min(len(rows), _PROBED), replace=False)
    true = np.searchsorted(rows, nearest(points, rows[asked], rows, k, device)[0])
    while (probes := _probes_needed(flat, centres, asked, true)) > _MOST_PROBES:
        centres = _k_means(flat, max(1, len(centres) // 4), rng)  # Little structure: large cells need less bookkeeping.
    near, apart = _nearest_centres(flat, centres, min(len(centres), probes + probes // 2))
    # A point deep inside its own cell is seldom anyone else's neighbour, so it is offered in fewer cells.
    remoteness = np.log((apart + 1e-12) / (apart[:, :1] + 1e-12)) * np.arange(near.shape[1], dtype=np.float32)
    needed = np.where(near[true] == near[asked, :1, None], remoteness[true], remoteness.max()).min(2)
    bounds = np.quantile(needed, [RECALL, 0.985, 0.992], method="higher")
    offers = np.array([np.count_nonzero(remoteness <= bound) for bound in bounds])
    near[remoteness > bounds[offers <= 1.3 * offers[0]][-1]] = len(centres)  # More recall, where it is cheap.
    asking, offered = _members(near[:, :1], len(centres)), _members(near[:, 1:], len(centres) + 1)
    groups = _nearest_centres(centres, _k_means(centres, -(-len(rows) // _SHARD), rng), 1)[0][:, 0]
    for group in np.unique(groups):
        cells = []
        for cell in np.flatnonzero(groups == group):
            if len(asking[cell]):
                # Its own members come first: they fill the lists with good answers that spare later insertions.
                others = offered[cell]
                if len(others) + len(asking[cell]) <= k:
                    closest = np.argsort(((flat - centres[cell]) ** 2).sum(1))[: 8 * k]
                    others = np.setdiff1d(closest, asking[cell])
                cells.append((rows[asking[cell]], rows[np.concatenate([asking[cell], others])]))
        if cells and gather:
            ids = np.unique(np.concatenate([candidates for _, candidates in cells]))
            yield Shard(ids, points[ids], [(np.searchsorted(ids, q), np.searchsorted(ids, c)) for q, c in cells])
        elif cells:
            yield Shard(np.arange(len(points)), points, cells)


def _project(points: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`rows` of `points` on their leading principal axes."""
    sample = points[rng.choice(rows, min(len(rows), 4096), replace=False)]
    mean = sample.mean(0)
    sample -= mean
    axes = rng.standard_normal((points.shape[1], min(points.shape[1], _DIMENSIONS)), np.float32)
    for _ in range(3):
        axes = np.linalg.qr(sample.T @ (sample @ axes))[0]
    return (points @ axes - mean @ axes)[rows]


def _k_means(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    sample = points[rng.permutation(len(points))[: 24 * count + 2000]]
    centres = sample[:count].copy()
    for _ in range(5):
        home = _nearest_centres(sample, centres, 1)[0][:, 0]
        sizes = np.bincount(home, minlength=len(centres))
        sums = sp.csr_array((np.ones(len(home), np.float32), (home, np.arange(len(home)))), (len(centres), len(home)))
        centres[sizes > 0] = (sums @ sample)[sizes > 0] / sizes[sizes > 0, None]
    return centres


def _nearest_centres(points: np.ndarray, centres: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    both, ids = np.concatenate([centres, points]), np.arange(len(centres))
    blocks = np.array_split(np.arange(len(centres), len(both)), -(-len(points) // 4096))
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(cores()) as pool:
        cells, apart = zip(*pool.map(lambda block: nearest(both, block, ids, count), blocks), strict=True)
    return np.concatenate(cells), np.concatenate(apart)


def _probes_needed(flat: np.ndarray, centres: np.ndarray, asked: np.ndarray, true: np.ndarray) -> int:
    """In how many cells each point must be offered for `RECALL` of the `true` neighbours of `asked` to be found."""
    home = _nearest_centres(flat[asked], centres, 1)[0][:, 0]
    norms, ranks = (centres**2).sum(1), []
    for cell, neighbours in zip(home, true, strict=True):
        apart = norms - 2 * flat[neighbours] @ centres.T
        ranks.append((apart <= apart[:, cell, None]).sum(1))
    return min(len(centres), max(2, int(np.quantile(ranks, RECALL, method="higher"))))


def _members(cells: np.ndarray, count: int) -> list[np.ndarray]:
    """For each of `count` cells, the rows of `cells` that name it."""
    order = np.argsort(cells.ravel().astype(np.min_scalar_type(count)), kind="stable")
    return np.split(order // max(1, cells.shape[1]), np.cumsum(np.bincount(cells.ravel(), minlength=count))[:-1])
