"""k nearest neighbours: exact on small tables, approximate and distributed on large ones."""

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from graphmod.errors import import_extra
from graphmod.graph.cells import SearchShard, shards
from graphmod.graph.nearest import nearest
from graphmod.runner import InProcess, Runner

EXACT_ROWS = 8192
"""Tables of at most this many distinct rows are searched exactly."""


def nearest_neighbors(
    features: ArrayLike,
    k: int = 30,
    *,
    engine: str = "cells",
    seed: int = 0,
    device: str = "cpu",
    runner: Runner | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's k nearest other rows by Euclidean distance, nearest first.

    Args:
        features: Finite numbers of shape (rows, columns).
        k: Neighbours per row. A table with no more than k rows gives `rows - 1`.
        engine: `cells` or `pynndescent`, for tables past `EXACT_ROWS`.
        seed: Makes an approximate search repeatable.
        device: `cpu` or `cuda`, for the matrix products.
        runner: Spreads the search over workers. By default it runs on this process's cores.

    Returns:
        int32 indices and float32 distances, both of shape (rows, k).
    """
    given = np.asarray(features)
    if given.ndim != 2 or given.shape[1] == 0:
        raise ValueError(f"features have shape (rows, columns), not {given.shape}")
    if k < 1 or engine not in ("cells", "pynndescent"):
        raise ValueError(f"k must be at least 1 and engine 'cells' or 'pynndescent', not {k} and {engine!r}")
    k = max(0, min(k, len(given) - 1))
    if k == 0:
        return np.empty((len(given), 0), np.int32), np.empty((len(given), 0), np.float32)
    if given.dtype != np.float32:  # Far from the origin, float32 would merge rows that differ.
        given = given - given[0].astype(np.float64)
    points = np.ascontiguousarray(given, np.float32)
    hashes, finite = _hash_rows(points.view(np.uint32))
    if not finite:
        raise ValueError("features hold NaN or infinity")
    # Still objects give thousands of equal rows. They are searched once, then handed out again.
    _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
    rows = np.sort(firsts)
    groups = np.searchsorted(rows, firsts)[groups]
    wanted = min(k, len(rows) - 1)
    if wanted == 0:
        found, distances = np.empty((1, 0), np.int32), np.empty((1, 0), np.float32)
    elif len(rows) <= EXACT_ROWS:
        every = np.arange(len(rows))
        found, distances = nearest(given[rows].astype(np.float64), every, every, wanted, device)
    elif engine == "pynndescent":
        found, distances = _descend(points[rows], wanted, seed)
    else:
        found, distances = np.empty((len(rows), wanted), np.int32), np.empty((len(rows), wanted), np.float32)
        planned = shards(points, rows, wanted, seed, device, gather=runner is not None)
        for queries, best, apart in (runner or InProcess()).map(SearchShard(wanted, device), planned, device != "cpu"):
            found[groups[queries]], distances[groups[queries]] = groups[best], apart
        _reciprocate(found, distances)
    members, starts = np.argsort(groups, kind="stable"), np.r_[0, np.cumsum(np.bincount(groups))]
    return _hand_out(found.astype(np.int32, copy=False), distances.astype(np.float32, copy=False), members, starts, k)


def _descend(points: np.ndarray, k: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    index = import_extra("pynndescent", "pynndescent").NNDescent(points, n_neighbors=k + 1, random_state=seed)
    found, distances = index.neighbor_graph
    order = np.argsort(found == np.arange(len(points))[:, None], axis=1, kind="stable")[:, :k]
    found, distances = np.take_along_axis(found, order, 1), np.take_along_axis(distances, order, 1)
    if len(short := np.flatnonzero((found < 0).any(1))):  # It marks neighbours that it failed to find with -1.
        found[short], distances[short] = nearest(points, short, np.arange(len(points)), k)
    return found, distances


@njit(cache=True, nogil=True)
def _reciprocate(found: np.ndarray, distances: np.ndarray) -> None:
    """Offer each row to its own neighbours. A pair that one end missed was often found by the other."""
    last = found.shape[1] - 1
    worst = distances[:, last].copy()
    for row in range(len(found)):
        for rank in range(last + 1):
            other, apart = found[row, rank], distances[row, rank]
            if apart < worst[other]:
                known = False
                for at in range(last + 1):
                    known |= found[other, at] == row
                if not known:
                    at = last
                    while at > 0 and distances[other, at - 1] > apart:
                        found[other, at], distances[other, at] = found[other, at - 1], distances[other, at - 1]
                        at -= 1
                    found[other, at], distances[other, at] = row, apart
                    worst[other] = distances[other, last]


@njit(cache=True, nogil=True)
def _hash_rows(bits: np.ndarray) -> tuple[np.ndarray, bool]:
    """A 64-bit hash of each row of float32 bit patterns, and whether all of them are finite."""
    salts = np.arange(1, bits.shape[1] + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    hashes, largest = np.empty(len(bits), np.uint64), np.uint32(0)
    for row in range(len(bits)):
        total, line = np.uint64(0), bits[row]
        for column in range(len(line)):
            mixed = (np.uint64(line[column]) ^ salts[column]) * np.uint64(0xBF58476D1CE4E5B9)
            total += (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0x94D049BB133111EB)
            largest = max(largest, np.uint32(line[column] & np.uint32(0x7FFFFFFF)))
        hashes[row] = total
    return hashes, bool(largest < 0x7F800000)


@njit(cache=True, nogil=True)
def _hand_out(
    found: np.ndarray, distances: np.ndarray, members: np.ndarray, starts: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Neighbours of rows from neighbours of groups of equal rows. Equal rows form a ring, so that none is a hub."""
    indices, apart = np.empty((len(members), k), np.int32), np.zeros((len(members), k), np.float32)
    for group in range(len(found)):
        size = starts[group + 1] - starts[group]
        for place in range(size):
            row, filled = members[starts[group] + place], min(k, size - 1)
            for at in range(filled):
                indices[row, at] = members[starts[group] + (place + 1 + at) % size]
            for rank, other in enumerate(found[group]):
                count = starts[other + 1] - starts[other]
                for at in range(min(count, k - filled)):
                    indices[row, filled] = members[starts[other] + (0 if count == 1 else (row + at) % count)]
                    apart[row, filled] = distances[group, rank]
                    filled += 1
    return indices, apart
