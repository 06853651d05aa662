"""One pass over a large table, which gives what the search is planned on: a projection, and a few true answers."""

from dataclasses import dataclass

import numpy as np

from graphmod.graph.knn.nearest import Sketch, nearest, product
from graphmod.store.spilled import Matrix
from graphmod.threads import in_threads, slices

_PROBES, _WIDTHS, _KEPT = 160, (32, 64, 128, 192), 0.996
"""How many rows are searched exactly, the sketches tried, and the share of true neighbours that one must keep."""
_SCAN, _MEASURE = 60, 5
"""The cost of looking at a pair, in columns of a matrix product, and of measuring a column outside of one."""


@dataclass(frozen=True)
class Probes:
    projected: np.ndarray
    """The table on its leading principal axes. Rows that are not searched are unset."""
    columns: int
    """How many the table has."""
    asked: np.ndarray
    """Some rows."""
    true: np.ndarray
    """Their true neighbours."""

    @classmethod
    def of(cls, table: Matrix, rows: np.ndarray, k: int, rng: np.random.Generator, device: str) -> "Probes":
        """Of the rising `rows` of `table`."""
        mean, axes = _principal_axes(table[np.sort(rng.choice(rows, min(len(rows), 4096), replace=False))], rng)
        asked = np.sort(rng.choice(rows, min(len(rows), _PROBES), replace=False))
        projected = np.empty((len(table), len(axes)), np.float32)

        def look(part: slice) -> tuple[np.ndarray, np.ndarray]:
            both, own = table[np.r_[rows[part], asked]], part.stop - part.start
            both -= mean
            if max(both.max(), -both.min()) > 1e15:
                raise ValueError("features differ by more than 1e15, which float32 cannot square and sum")
            projected[rows[part]] = product(both[:own], axes, device)
            found, apart = nearest(both, np.arange(own, len(both)), np.arange(own), k + 1, device)
            return rows[part][found], apart

        found, apart = map(np.hstack, zip(*in_threads(look, slices(len(rows), 2048)), strict=True))
        apart[found == asked[:, None]] = np.inf
        return cls(projected, table.shape[1], asked, np.take_along_axis(found, np.argpartition(apart, k)[:, :k], 1))

    def cheapest_sketch(self, candidates: list[np.ndarray]) -> Sketch | None:
        """The quickest way to find the true neighbours among each probe's `candidates`. None is by all columns."""
        widths = [width for width in _WIDTHS if width <= self.columns // 2]

        def ranks(probe: int) -> np.ndarray:
            offered, origin = candidates[probe], self.projected[self.asked[probe]]
            steps, true = self.projected[offered] - origin, np.isin(offered, self.true[probe])
            apart = [np.einsum("ij,ij->i", steps[:, :width], steps[:, :width]) for width in widths]
            return np.array([np.searchsorted(np.sort(squares), squares[true], "right") for squares in apart])

        if not widths:
            return None
        k, pairs = self.true.shape[1], np.mean([len(offered) for offered in candidates])
        needed = np.quantile(np.hstack(in_threads(ranks, range(len(candidates)))), _KEPT, axis=1).astype(int)
        options = [*zip(widths, (np.maximum(needed, k) + k // 8).tolist(), strict=True), (self.columns, k)]
        width, shortlist = min(options, key=lambda way: pairs * (way[0] + _SCAN) + way[1] * self.columns * _MEASURE)
        return Sketch(np.ascontiguousarray(self.projected[:, :width]), shortlist) if width in widths else None


def _principal_axes(sample: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and the leading axes as rows, by subspace iteration."""
    mean = sample.mean(0)
    sample = (sample - mean) / (np.ptp(sample) or 1)
    width = min(sample.shape[1], _WIDTHS[-1] if sample.shape[1] >= 2 * _WIDTHS[1] else _WIDTHS[0])
    axes = rng.standard_normal((sample.shape[1], width), np.float32)
    for _ in range(2):
        axes = np.linalg.qr(sample.T @ (sample @ axes))[0]
    flat = sample @ axes
    return mean, np.ascontiguousarray((axes @ np.linalg.eigh(flat.T @ flat)[1][:, ::-1]).T)
