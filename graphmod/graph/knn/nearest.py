"""The step that every search shares: shortlist candidates by one matrix product, then measure the shortlist."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from graphmod.threads import slices

Array = np.ndarray
_PAIRS = 1 << 19
"""Most pairs in one product, whose 2 MB of results then stay in cache while they are shortlisted."""
_CANDIDATES = 16384
"""Most candidates in one product, which bounds the copy that is made of them."""


@dataclass(frozen=True)
class Sketch:
    """Fewer columns than the points have, to shortlist by."""

    points: Array
    shortlist: int
    """How many candidates of each query are measured in full."""


def product(left: Array, right: Array, device: str) -> Array:
    """`left @ right.T`. On a CPU numpy's BLAS is the faster one."""
    if device == "cpu":
        return left @ right.T
    import torch

    return (torch.tensor(left, device=device) @ torch.tensor(right, device=device).T).cpu().numpy()


def nearest(
    points: Array,
    queries: Array,
    candidates: Array,
    k: int,
    device: str = "cpu",
    sketch: Sketch | None = None,
) -> tuple[Array, Array]:
    """For the rows `queries` of `points`, the k nearest other rows among `candidates`, nearest first.

    Returns:
        int32 rows and float32 Euclidean distances, both (queries, k). A place that stays empty holds -1 and infinity.
    """
    coarse, shortlist = (sketch.points, sketch.shortlist) if sketch else (points, k)
    centre = coarse[queries[:: 1 + len(queries) // 16]].mean(0)  # Small norms keep |b|^2 - 2ab from cancelling.
    left = _centred(coarse, queries, centre)[0]
    best, squares = np.full((len(queries), k), -1, np.int32), np.full((len(queries), k), np.inf, points.dtype)
    height = max(128, _PAIRS // len(candidates))
    for columns in slices(len(candidates), _CANDIDATES):
        chosen = candidates[columns]
        right, norms = _centred(coarse, chosen, centre)
        for rows in slices(len(queries), height):
            dots = product(left[rows], right, device)
            _keep_best(points, dots, norms, chosen, queries[rows], shortlist, best[rows], squares[rows])
    return best, np.sqrt(squares).astype(np.float32, copy=False)


@njit(cache=True, nogil=True, fastmath=True)
def _centred(points: Array, rows: Array, centre: Array) -> tuple[Array, Array]:
    """`points[rows] - centre` and its rows' squared norms, in one pass."""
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
    points: Array, dots: Array, norms: Array, candidates: Array, queries: Array, size: int, best: Array, squares: Array
) -> None:
    """Merge each query's shortlist of about `size` into its sorted `best`, whose squared distances are `squares`.

    `dots` is (queries, candidates), and `norms` holds the candidates' squared norms. Nothing is sorted: candidates
    are dealt into groups, the groups' minima give a bound that at least `size` meet, and only groups under it are read.
    """
    minima = np.empty(min(len(norms), 16 * (1 + max(size // 3, len(norms) // 512))), norms.dtype)
    room = len(norms) + best.shape[1] + 4
    hit, ids, measured = np.empty(room, np.uint32), np.empty(room, best.dtype), np.empty(room, squares.dtype)
    for row, query in enumerate(queries):
        keys, count = dots[row], 0
        _fold(keys, norms, minima)
        bound, groups = _bound(minima, size + 1), 0
        for group in range(len(minima)):
            hit[groups] = group
            groups += minima[group] <= bound
        for group in hit[:groups]:
            for column in range(np.uint64(group), np.uint64(len(keys)), np.uint64(len(minima))):
                ids[np.uint64(count)] = candidates[column]
                count += (keys[column] <= bound) & (candidates[column] != query)
        measure(points, query, ids, count, measured)
        merge(ids, measured, count, best[row], squares[row])


@njit(cache=True, nogil=True, fastmath=True)
def _fold(keys: Array, norms: Array, minima: Array) -> None:
    """Turn dot products into keys that order as distances do. Key i counts towards minimum i % len(minima)."""
    for start in range(0, len(keys), len(minima)):
        part, lengths = keys[start : start + len(minima)], norms[start : start + len(minima)]
        for at in range(len(part)):
            part[at] = lengths[at] - part[at] - part[at]
            minima[at] = min(minima[at], part[at]) if start else part[at]


@njit(cache=True, nogil=True, fastmath=True)
def _bound(values: Array, wanted: int) -> float:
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
def measure(points: Array, query: int, ids: Array, count: int, squares: Array) -> None:
    """Squared distances from differences, which keep every digit. Four at a time hide the wait for memory."""
    own, zero = points[query], squares.dtype.type(0)
    ids[count : count + 3] = query
    for at in range(0, count, 4):
        a, b, c, d = points[ids[at]], points[ids[at + 1]], points[ids[at + 2]], points[ids[at + 3]]
        to_a, to_b, to_c, to_d = zero, zero, zero, zero
        for column in range(len(own)):
            to_a += (own[column] - a[column]) ** 2
            to_b += (own[column] - b[column]) ** 2
            to_c += (own[column] - c[column]) ** 2
            to_d += (own[column] - d[column]) ** 2
        squares[at], squares[at + 1], squares[at + 2], squares[at + 3] = to_a, to_b, to_c, to_d


@njit(cache=True, nogil=True)
def merge(ids: Array, measured: Array, count: int, best: Array, squares: Array) -> None:
    """Sort `count` new entries into `best`, each to the place that counting gives it. Needs room for both."""
    for at in range(len(best)):
        if best[at] >= 0:
            ids[count], measured[count], best[at] = best[at], squares[at], -1
            count += 1
    if count > 2 * len(best):
        bound, total, count = _bound(measured[:count], len(best)), count, 0
        for at in range(total):
            ids[count], measured[count] = ids[at], measured[at]
            count += (measured[at] < bound) | ((measured[at] == bound) & (count < 2 * len(best)))
    for at in range(count):
        place = np.int32(0)
        for other in range(count):
            place = np.int32(place + np.int32(measured[other] < measured[at]))
        while place < len(best) and best[place] >= 0:  # A tie has taken it.
            place += 1
        if place < len(best):
            best[place], squares[place] = ids[at], measured[at]
