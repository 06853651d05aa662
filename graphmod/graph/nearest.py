"""Nearest candidates by one matrix product: the step that exact and approximate search share."""

import numpy as np
from numba import njit

_BLOCK = 1 << 22
"""Most query-candidate pairs in one product."""


def product(left: np.ndarray, right: np.ndarray, device: str) -> np.ndarray:
    """`left @ right.T`. On a CPU numpy's BLAS is the faster one."""
    if device == "cpu":
        return left @ right.T
    import torch

    return (torch.tensor(left, device=device) @ torch.tensor(right, device=device).T).cpu().numpy()


def nearest(
    points: np.ndarray, queries: np.ndarray, candidates: np.ndarray, k: int, device: str = "cpu"
) -> tuple[np.ndarray, np.ndarray]:
    """For the rows `queries` of `points`, the k nearest other rows among `candidates`, and their distances."""
    centre = points[queries].mean(0)  # Small norms keep |a|^2 + |b|^2 - 2ab from cancelling.
    asking, lengths = _centred(points, queries, centre)
    best, squares = np.full((len(queries), k), -1, np.int64), np.full((len(queries), k), np.inf, points.dtype)
    columns = min(len(candidates), 8192)
    for first in range(0, len(candidates), columns):
        chosen = candidates[first : first + columns]
        offered, norms = _centred(points, chosen, centre)
        for start in range(0, len(queries), _BLOCK // columns):
            rows = slice(start, start + _BLOCK // columns)
            _keep_best(product(asking[rows], offered, device), norms, chosen, queries[rows], best[rows], squares[rows])
    return best, _finish(points, queries, lengths, best, squares)


@njit(cache=True, nogil=True, fastmath=True)
def _centred(points: np.ndarray, rows: np.ndarray, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    out, norms = np.empty((len(rows), points.shape[1]), points.dtype), np.empty(len(rows), points.dtype)
    for at, row in enumerate(rows):
        source, target, total = points[row], out[at], centre[0] * 0
        for column in range(len(centre)):
            target[column] = source[column] - centre[column]
            total += target[column] * target[column]
        norms[at] = total
    return out, norms


@njit(cache=True, nogil=True)
def _keep_best(
    dots: np.ndarray, norms: np.ndarray, ids: np.ndarray, own: np.ndarray, best: np.ndarray, keys: np.ndarray
) -> None:
    """Merge a block into each query's sorted list. Keys are squared distances less the query's own norm."""
    last = best.shape[1] - 1
    for row in range(len(dots)):
        line, kept, names = dots[row], keys[row], best[row]
        worst = kept[last]
        for column in range(len(line)):
            key = norms[column] - line[column] - line[column]
            if key < worst and ids[column] != own[row]:
                at = last
                while at > 0 and kept[at - 1] > key:
                    kept[at], names[at] = kept[at - 1], names[at - 1]
                    at -= 1
                kept[at], names[at], worst = key, ids[column], kept[last] if at < last else key


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _finish(
    points: np.ndarray, queries: np.ndarray, lengths: np.ndarray, best: np.ndarray, keys: np.ndarray
) -> np.ndarray:
    """Distances from keys. Pairs so close that the product lost their digits are measured directly."""
    for row, query in enumerate(queries):
        squares, remeasured = keys[row], False
        squares += lengths[row]
        for at, other in enumerate(best[row]):
            if squares[at] < 1e-2 * lengths[row]:
                total, remeasured = lengths[row] * 0, True
                for column in range(points.shape[1]):
                    total += (points[query, column] - points[other, column]) ** 2
                squares[at] = total
        if remeasured:
            order = np.argsort(squares, kind="mergesort")
            best[row], keys[row] = best[row][order], squares[order]
    return np.sqrt(keys)
