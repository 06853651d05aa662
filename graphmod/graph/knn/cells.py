"""Approximate neighbours from overlapping k-means cells.

This is an inverted file with multiple assignment. Each point is a query in its own cell, and a candidate in its few
nearest cells. How many is
measured on the data: enough to reach `RECALL` on a sample whose true neighbours are known. Nearby cells form a
shard, and a worker sees only its shard's rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from graphmod.graph.knn.kmeans import k_means, members, nearest_centres
from graphmod.graph.knn.nearest import Sketch, nearest
from graphmod.graph.knn.sample import Sample
from graphmod.store.spilled import Matrix
from graphmod.threads import in_threads, slices

RECALL = 0.975
"""The share of true neighbours that the cells alone must find."""
_CELL_ROWS = 224
"""Queries in a cell: enough for an efficient matrix product, and few enough to skip most of the table."""
_SHARD_ROWS = 32768
"""Queries in a worker's task. With their candidates they take a few hundred MB."""
_DIMENSIONS = 32
"""Principal axes that k-means runs on. More hardly change the cells."""
_MOST_ASSIGNMENTS = 48
"""If a point must join more cells than this, the data has little structure, and fewer, larger cells are quicker."""
_CHEAP_ASSIGNMENTS = 7
"""Up to this many cells per point cost little, so they are used even where `RECALL` needs fewer."""
Cell = tuple[np.ndarray, np.ndarray]
"""A cell's query rows and its candidate rows."""


@dataclass(frozen=True)
class Shard:
    """One worker's task."""

    ids: np.ndarray
    """The table rows that `points` holds."""
    points: np.ndarray
    sketch: Sketch | None
    cells: list[Cell]


@dataclass(frozen=True)
class SearchShard:
    k: int
    device: str

    def __call__(self, shard: Shard) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The table rows of a shard's queries, of their neighbours, and the distances."""
        found = in_threads(lambda cell: nearest(shard.points, *cell, self.k, self.device, shard.sketch), shard.cells)
        queries = np.concatenate([queries for queries, _ in shard.cells])
        best, distances = map(np.concatenate, zip(*found, strict=True))
        return shard.ids[queries], shard.ids[best], distances


@dataclass(frozen=True)
class Plan:
    """How a table is divided for the search."""

    table: Matrix
    sketch: Sketch | None
    groups: list[list[Cell]]
    """The cells of each shard."""

    @classmethod
    def of(cls, table: Matrix, rows: np.ndarray, k: int, seed: int) -> "Plan":
        """For a search among the rising `rows` of `table`."""
        rng = np.random.default_rng(seed)
        sample = Sample.of(table, rows, k, rng)
        centres, homes, cells = _cells(sample, rows, rng)
        sketch = sample.cheapest_sketch([cells[home][1] for home in homes])
        middles = k_means(centres, len(slices(len(rows), _SHARD_ROWS)), rng)
        groups = members(nearest_centres(centres, middles, 1)[0], len(middles))
        return cls(table, sketch, [own for group in groups if (own := [cells[c] for c in group if len(cells[c][0])])])

    def shards(self, gather: bool) -> Iterator[Shard]:
        """Without `gather`, they refer to the table instead of copying their rows."""
        for cells in self.groups:
            if gather:
                held = np.zeros(len(self.table), bool)
                held[np.concatenate([candidates for _, candidates in cells])] = True
                ids, places = np.flatnonzero(held), np.cumsum(held) - 1
                sketch = self.sketch and replace(self.sketch, points=self.sketch.points[ids])
                yield Shard(ids, self.table[ids], sketch, [(places[own], places[others]) for own, others in cells])
            else:
                yield Shard(np.arange(len(self.table)), np.asarray(self.table), self.sketch, cells)


def _cells(sample: Sample, rows: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, list[Cell]]:
    """The centres, each sample query's cell, and the cells."""
    points = sample.projected[rows, :_DIMENSIONS]
    queries, true = np.searchsorted(rows, sample.queries), np.searchsorted(rows, sample.neighbors)
    k = true.shape[1]
    centres = k_means(points, max(1, len(points) // max(_CELL_ROWS, 4 * k)), rng)
    while (count := _assignments_needed(points, centres, queries, true)) > _MOST_ASSIGNMENTS:
        centres = k_means(points, max(1, len(centres) // 4), rng)
    near, distances = nearest_centres(points, centres, min(len(centres), max(_CHEAP_ASSIGNMENTS, count * 3 // 2)))
    # A point deep inside its own cell is seldom anyone else's neighbour, so it joins fewer cells.
    remoteness = np.log((distances + 1e-12) / (distances[:, :1] + 1e-12)) * np.arange(near.shape[1], dtype=np.float32)
    needed = np.where(near[true] == near[queries, :1, None], remoteness[true], remoteness.max()).min(2)
    # Beyond what RECALL needs, cells are added while they are cheap and may still find something.
    cheap = np.quantile(remoteness[::16], min(1, _CHEAP_ASSIGNMENTS / near.shape[1]))
    least, most = np.quantile(needed, [RECALL, 0.998], method="higher")
    near[remoteness > max(least, min(cheap, most))] = -1
    pairs = zip(members(near[:, :1], len(centres)), members(near, len(centres)), strict=True)
    cells = [(rows[own], rows[candidates]) for own, candidates in pairs]
    for at, (own, candidates) in enumerate(cells):  # A cell with too few candidates borrows from those around.
        if len(own) and len(candidates) <= k:
            around = np.concatenate([cells[cell][0] for cell in _closest_cells(centres, cells, at, k)])
            cells[at] = own, np.union1d(candidates, around)
    return centres, near[queries, 0], cells


def _closest_cells(centres: np.ndarray, cells: list[Cell], cell: int, k: int) -> np.ndarray:
    """The cells around one, as many as hold several times k points."""
    order = np.argsort(((centres - centres[cell]) ** 2).sum(1))
    return order[: 1 + np.searchsorted(np.cumsum([len(cells[other][0]) for other in order]), 8 * k)]


def _assignments_needed(points: np.ndarray, centres: np.ndarray, queries: np.ndarray, true: np.ndarray) -> int:
    """How many cells each point must join for `RECALL` of the `true` neighbours of `queries` to be found."""
    norms, ranks = (centres**2).sum(1), []
    for cell, neighbours in zip(nearest_centres(points[queries], centres, 1)[0][:, 0], true, strict=True):
        distances = norms - 2 * points[neighbours] @ centres.T
        ranks.append((distances <= distances[:, cell, None]).sum(1))
    return int(np.quantile(ranks, RECALL, method="higher"))
