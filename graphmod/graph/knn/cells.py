"""Approximate neighbours from overlapping k-means cells.

Each point asks for neighbours in its own cell and is offered as a candidate in its few nearest cells. How many is
measured on the data: enough to reach `RECALL` on a sample whose true neighbours are known. Nearby cells form a
shard, and a worker sees only its shard's rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from graphmod.graph.knn.kmeans import k_means, members, nearest_centres
from graphmod.graph.knn.nearest import Sketch, nearest
from graphmod.graph.knn.probes import Probes
from graphmod.store.spilled import Matrix
from graphmod.threads import in_threads

RECALL = 0.975
_CELL, _SHARD, _DIMENSIONS, _MOST_OFFERS, _CHEAP_OFFERS = 224, 32768, 32, 48, 7
Cell = tuple[np.ndarray, np.ndarray]
"""The rows that ask in a cell, and those that are offered in it."""


@dataclass(frozen=True)
class Shard:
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
        best, distances = (np.concatenate(column) for column in zip(*found, strict=True))
        return shard.ids[queries], shard.ids[best], distances


@dataclass(frozen=True)
class Plan:
    table: Matrix
    sketch: Sketch | None
    groups: list[list[Cell]]
    """The cells of each shard."""

    @classmethod
    def of(cls, table: Matrix, rows: np.ndarray, k: int, seed: int, device: str) -> "Plan":
        """For a search among the rising `rows` of `table`."""
        rng = np.random.default_rng(seed)
        probes = Probes.of(table, rows, k, rng, device)
        centres, homes, cells = _cells(probes, rows, rng)
        sketch = probes.cheapest_sketch([cells[home][1] for home in homes])
        middles = k_means(centres, -(-len(rows) // _SHARD), rng)
        groups = members(nearest_centres(centres, middles, 1)[0], len(middles))
        return cls(table, sketch, [own for group in groups if (own := [cells[c] for c in group if len(cells[c][0])])])

    def shards(self, gather: bool) -> Iterator[Shard]:
        """Without `gather`, they refer to the table instead of copying their rows."""
        for cells in self.groups:
            if gather:
                held = np.zeros(len(self.table), bool)
                held[np.concatenate([offered for _, offered in cells])] = True
                ids, places = np.flatnonzero(held), np.cumsum(held) - 1
                sketch = self.sketch and replace(self.sketch, points=self.sketch.points[ids])
                yield Shard(ids, self.table[ids], sketch, [(places[own], places[others]) for own, others in cells])
            else:
                yield Shard(np.arange(len(self.table)), np.asarray(self.table), self.sketch, cells)


def _cells(probes: Probes, rows: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, list[Cell]]:
    """The centres, each probe's cell, and the cells."""
    flat = probes.projected[rows, :_DIMENSIONS]
    asked, true = np.searchsorted(rows, probes.asked), np.searchsorted(rows, probes.true)
    k = true.shape[1]
    centres = k_means(flat, max(1, len(flat) // max(_CELL, 4 * k)), rng)
    while (offers := _offers_needed(flat, centres, asked, true)) > _MOST_OFFERS:
        centres = k_means(flat, max(1, len(centres) // 4), rng)  # Little structure: large cells need less bookkeeping.
    near, apart = nearest_centres(flat, centres, min(len(centres), max(_CHEAP_OFFERS, offers + offers // 2)))
    # A point deep inside its own cell is seldom anyone else's neighbour, so it is offered in fewer cells.
    remoteness = np.log((apart + 1e-12) / (apart[:, :1] + 1e-12)) * np.arange(near.shape[1], dtype=np.float32)
    needed = np.where(near[true] == near[asked, :1, None], remoteness[true], remoteness.max()).min(2)
    # Beyond what RECALL needs, offers are added while they are cheap and may still find something.
    cheap = np.quantile(remoteness[::16], min(1, _CHEAP_OFFERS / near.shape[1]))
    least, most = np.quantile(needed, [RECALL, 0.998], method="higher")
    near[remoteness > max(least, min(cheap, most))] = -1
    pairs = zip(members(near[:, :1], len(centres)), members(near, len(centres)), strict=True)
    cells = [(rows[asking], rows[offered]) for asking, offered in pairs]
    for at, (asking, offered) in enumerate(cells):
        if len(asking) and len(offered) <= k:
            around = np.concatenate([cells[cell][0] for cell in _closest_cells(centres, cells, at, k)])
            cells[at] = asking, np.union1d(offered, around)
    return centres, near[asked, 0], cells


def _closest_cells(centres: np.ndarray, cells: list[Cell], cell: int, k: int) -> np.ndarray:
    """The cells around one, as many as hold several times k points."""
    order = np.argsort(((centres - centres[cell]) ** 2).sum(1))
    return order[: 1 + np.searchsorted(np.cumsum([len(cells[other][0]) for other in order]), 8 * k)]


def _offers_needed(flat: np.ndarray, centres: np.ndarray, asked: np.ndarray, true: np.ndarray) -> int:
    """In how many cells each point must be offered for `RECALL` of the `true` neighbours of `asked` to be found."""
    norms, ranks = (centres**2).sum(1), []
    for cell, neighbours in zip(nearest_centres(flat[asked], centres, 1)[0][:, 0], true, strict=True):
        apart = norms - 2 * flat[neighbours] @ centres.T
        ranks.append((apart <= apart[:, cell, None]).sum(1))
    return int(np.quantile(ranks, RECALL, method="higher"))
