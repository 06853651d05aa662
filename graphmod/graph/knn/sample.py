"""One pass over a large table, which gives what the search is planned on: a projection, and a few true answers."""

from dataclasses import dataclass

import numpy as np

from graphmod.graph.knn.nearest import Sketch, nearest
from graphmod.store.spilled import Matrix
from graphmod.threads import in_threads, slices

_QUERIES = 160
"""Rows that are searched exactly. Their several thousand neighbours estimate recall to a few tenths of a percent."""
_WIDTHS = (32, 64, 128, 192)
"""The numbers of principal axes that are tried as a sketch."""
_SKETCH_RECALL = 0.996
"""The share of true neighbours that a sketch's shortlist must keep, so that it loses far fewer than the cells do."""
_SCAN_COST = 60
"""The time to shortlist one pair, in units of one column of a matrix product."""
_MEASURE_COST = 5
"""The time, in those units, of one column of an exact distance, which waits for memory."""


@dataclass(frozen=True)
class Sample:
    """A few rows with their exact neighbours, by which the search's recall is estimated before it runs."""

    projected: np.ndarray
    """The table on its leading principal axes. Rows that are not searched are unset."""
    columns: int
    """How many the table has."""
    queries: np.ndarray
    """(queries,): the sampled rows."""
    neighbors: np.ndarray
    """(queries, k): their exact neighbours."""

    @classmethod
    def of(cls, table: Matrix, rows: np.ndarray, k: int, rng: np.random.Generator) -> "Sample":
        """Of the rising `rows` of `table`."""
        mean, axes = principal_axes(table[np.sort(rng.choice(rows, min(len(rows), 4096), replace=False))], rng)
        queries = np.sort(rng.choice(rows, min(len(rows), _QUERIES), replace=False))
        projected = np.empty((len(table), len(axes)), np.float32)

        def scan(part: slice) -> tuple[np.ndarray, np.ndarray]:
            both, own = table[np.r_[rows[part], queries]], part.stop - part.start
            both -= mean
            if max(both.max(), -both.min()) > 1e15:
                raise ValueError("features differ by more than 1e15, which float32 cannot square and sum")
            projected[rows[part]] = both[:own] @ axes.T
            found, distances = nearest(both, np.arange(own, len(both)), np.arange(own), k + 1)
            return rows[part][found], distances

        found, distances = map(np.hstack, zip(*in_threads(scan, slices(len(rows), 2048)), strict=True))
        distances[found == queries[:, None]] = np.inf
        return cls(
            projected, table.shape[1], queries, np.take_along_axis(found, np.argpartition(distances, k)[:, :k], 1)
        )

    def cheapest_sketch(self, candidates: list[np.ndarray]) -> Sketch | None:
        """The quickest way to find the true neighbours among each query's `candidates`. None is by all columns."""
        widths = [width for width in _WIDTHS if width <= self.columns // 2]

        def ranks(query: int) -> np.ndarray:
            """(widths, found neighbours): the place of each true neighbour among the candidates, by each sketch."""
            rows, origin = candidates[query], self.projected[self.queries[query]]
            steps, true = self.projected[rows] - origin, np.isin(rows, self.neighbors[query])
            distances = [np.einsum("ij,ij->i", steps[:, :width], steps[:, :width]) for width in widths]
            return np.array([np.searchsorted(np.sort(squares), squares[true], "right") for squares in distances])

        if not widths:
            return None
        k, pairs = self.neighbors.shape[1], np.mean([len(rows) for rows in candidates])
        needed = np.quantile(np.hstack(in_threads(ranks, range(len(candidates)))), _SKETCH_RECALL, axis=1).astype(int)
        options = [*zip(widths, (np.maximum(needed, k) + k // 8).tolist(), strict=True), (self.columns, k)]
        costs = [pairs * (width + _SCAN_COST) + listed * self.columns * _MEASURE_COST for width, listed in options]
        width, shortlist = options[np.argmin(costs)]
        return Sketch(np.ascontiguousarray(self.projected[:, :width]), shortlist) if width in widths else None


def principal_axes(sample: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and the leading axes as rows, by subspace iteration."""
    mean = sample.mean(0)
    sample = (sample - mean) / (np.ptp(sample) or 1)
    width = min(sample.shape[1], _WIDTHS[-1] if sample.shape[1] >= 2 * _WIDTHS[1] else _WIDTHS[0])
    axes = rng.standard_normal((sample.shape[1], width), np.float32)
    for _ in range(2):
        axes = np.linalg.qr(sample.T @ (sample @ axes))[0]
    flat = sample @ axes
    return mean, np.ascontiguousarray((axes @ np.linalg.eigh(flat.T @ flat)[1][:, ::-1]).T)
