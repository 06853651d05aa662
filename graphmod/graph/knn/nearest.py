"""The step that every search shares: shortlist candidates by one matrix product, then measure the shortlist."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from graphmod.threads import slices

_PAIRS, _COLUMNS = 1 << 19, 16384
"""Most pairs and candidates in one product."""


@dataclass(frozen=True)
class Sketch:
    """Fewer columns than the points have, to shortlist by."""

    points: np.ndarray
    shortlist: int
    """How many candidates of each query are measured in full."""


def product(left: np.ndarray, right: np.ndarray, device: str) -> np.ndarray:
    """`left @ right.T`. On a CPU numpy's BLAS is the faster one."""
    if device == "cpu":
        return left @ right.T
    import torch

    return (torch.tensor(left, device=device) @ torch.tensor(right, device=device).T).cpu().numpy()


def nearest(
    points: np.ndarray,
    queries: np.ndarray,
    candidates: np.ndarray,
    k: int,
    device: str = "cpu",
    sketch: Sketch | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """For the rows `queries` of `points`, the k nearest other rows among `candidates`, and their distances."""
    rough, shortlist = (sketch.points, sketch.shortlist) if sketch else (points, k)
    centre = rough[queries[:: 1 + len(queries) // 16]].mean(0)  # Small norms keep |b|^2 - 2ab from cancelling.
    asking = _centred(rough, queries, centre)[0]
    best, squares = np.full((len(queries), k), -1, np.int32), np.full((len(queries), k), np.inf, points.dtype)
    height = max(128, _PAIRS // len(candidates))
    for columns in slices(len(candidates), _COLUMNS):
        chosen = candidates[columns]
        offered, norms = _centred(rough, chosen, centre)
        for rows in slices(len(queries), height):
            dots = product(asking[rows], offered, device)
            _keep_best(points, dots, norms, chosen, queries[rows], shortlist, best[rows], squares[rows])
    return best, np.sqrt(squares).astype(np.float32, copy=False)


@njit(cache=True, nogil=True, fastmath=True)
def _centred(points: np.ndarray, rows: np.ndarray, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    out, norms = np.empty((len(rows), points.shape[1]), points.dtype), np.empty(len(rows), points.dtype)
    for at, row in enumerate(rows):
        source, target, total = points[row], out[at], points.dtype.type(0)
        for column in range(len(centre)):
            target[column] = source[column] - centre[column]
            total += target[column] * target[column]
        norms[at] = total
    return out, norms


@njit(cache=True, nogil=True)
def _keep_best(
    points: np.ndarray,
    dots: np.ndarray,
    norms: np.ndarray,
    candidates: np.ndarray,
    queries: np.ndarray,
    shortlist: int,
    best: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Merge each query's shortlist into its sorted `best`, whose squared distances are `squares`."""
    minima = np.empty(min(len(norms), 16 * (1 + max(shortlist // 3, len(norms) // 512))), norms.dtype)
    room = len(norms) + best.shape[1] + 4
    hit, names, measured = np.empty(room, np.uint32), np.empty(room, best.dtype), np.empty(room, squares.dtype)
    for row, query in enumerate(queries):
        keys, count = dots[row], 0
        _fold(keys, norms, minima)
        bound, groups = _bound(minima, shortlist + 1), 0
        for group in range(len(minima)):
            hit[groups] = group
            groups += minima[group] <= bound
        for group in hit[:groups]:
            for column in range(np.uint64(group), np.uint64(len(keys)), np.uint64(len(minima))):
                names[np.uint64(count)] = candidates[column]
                count += (keys[column] <= bound) & (candidates[column] != query)
        measure(points, query, names, count, measured)
        merge(names, measured, count, best[row], squares[row])


@njit(cache=True, nogil=True, fastmath=True)
def _fold(keys: np.ndarray, norms: np.ndarray, minima: np.ndarray) -> None:
    """Turn dot products into keys that order as distances do. Key i counts towards minimum i % len(minima)."""
    for start in range(0, len(keys), len(minima)):
        part, lengths = keys[start : start + len(minima)], norms[start : start + len(minima)]
        for at in range(len(part)):
            part[at] = lengths[at] - part[at] - part[at]
            minima[at] = min(minima[at], part[at]) if start else part[at]


@njit(cache=True, nogil=True, fastmath=True)
def _bound(values: np.ndarray, wanted: int) -> float:
    """A number that `wanted` values, or a few more, do not exceed. Counting is far quicker than sorting."""
    low = high = values[0]
    for at in range(len(values)):
        low, high = min(low, values[at]), max(high, values[at])
    for _ in range(32):
        middle, count = values.dtype.type((low + high) / 2), np.int32(0)
        for at in range(len(values)):
            count = np.int32(count + np.int32(values[at] <= middle))
        if count < wanted:
            low = middle
        else:
            high = middle
            if count <= wanted + wanted // 16 + 1:
                break
    return high


@njit(cache=True, nogil=True, fastmath=True)
def measure(points: np.ndarray, query: int, names: np.ndarray, count: int, squares: np.ndarray) -> None:
    """Squared distances from differences, which keep every digit. Four at a time hide the wait for memory."""
    own, zero = points[query], squares.dtype.type(0)
    names[count : count + 3] = query
    for at in range(0, count, 4):
        a, b, c, d = points[names[at]], points[names[at + 1]], points[names[at + 2]], points[names[at + 3]]
        to_a, to_b, to_c, to_d = zero, zero, zero, zero
        for column in range(len(own)):
            to_a += (own[column] - a[column]) ** 2
            to_b += (own[column] - b[column]) ** 2
            to_c += (own[column] - c[column]) ** 2
            to_d += (own[column] - d[column]) ** 2
        squares[at], squares[at + 1], squares[at + 2], squares[at + 3] = to_a, to_b, to_c, to_d


@njit(cache=True, nogil=True)
def merge(names: np.ndarray, measured: np.ndarray, count: int, best: np.ndarray, squares: np.ndarray) -> None:
    """Sort `count` new entries into `best`, each to the place that counting gives it. Needs room for both."""
    for at in range(len(best)):
        if best[at] >= 0:
            names[count], measured[count], best[at] = best[at], squares[at], -1
            count += 1
    if count > 2 * len(best):
        bound, total, count = _bound(measured[:count], len(best)), count, 0
        for at in range(total):
            names[count], measured[count] = names[at], measured[at]
            count += (measured[at] < bound) | ((measured[at] == bound) & (count < 2 * len(best)))
    for at in range(count):
        place = np.int32(0)
        for other in range(count):
            place = np.int32(place + np.int32(measured[other] < measured[at]))
        while place < len(best) and best[place] >= 0:  # A tie has taken it.
            place += 1
        if place < len(best):
            best[place], squares[place] = names[at], measured[at]
