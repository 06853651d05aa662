"""k nearest neighbours: exact on small tables, approximate and distributed on large ones."""

import numpy as np
from numba import njit
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from graphmod.errors import import_extra
from graphmod.graph.knn.cells import Plan, SearchShard
from graphmod.graph.knn.nearest import nearest
from graphmod.graph.knn.refine import refine
from graphmod.runner import InProcess, Runner
from graphmod.store.spilled import Matrix, Spilled
from graphmod.threads import in_threads, slices

EXACT_ROWS = 8192
"""Tables of at most this many distinct rows are searched exactly."""


def nearest_neighbors(
    features: ArrayLike | Spilled,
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
        device: `cpu` or `cuda`, for the matrix products of a large table's shards. Only the runner's workers use it.
        runner: Spreads the search over a cluster's workers. By default it runs on this process's cores.

    Returns:
        int32 indices and float32 distances, both of shape (rows, k).
    """
    given = features if isinstance(features, Spilled) else np.asarray(features)
    if len(given.shape) != 2 or given.shape[1] == 0:
        raise ValueError(f"features have shape (rows, columns), not {given.shape}")
    if k < 1 or engine not in ("cells", "pynndescent"):
        raise ValueError(f"k must be at least 1 and engine 'cells' or 'pynndescent', not {k} and {engine!r}")
    k = max(0, min(k, len(given) - 1))
    if k == 0:
        return np.empty((len(given), 0), np.int32), np.empty((len(given), 0), np.float32)
    points = given
    if isinstance(given, np.ndarray):
        if given.dtype != np.float32:  # Far from the origin, float32 would merge rows that differ.
            given = given - given[0].astype(np.float64)
        points = np.ascontiguousarray(given, np.float32)
    rows, groups = _distinct(points)  # Still objects give thousands of equal rows. They are searched once.
    wanted = min(k, len(rows) - 1)
    if wanted == 0:
        found, distances = np.empty((1, 0), np.int32), np.empty((1, 0), np.float32)
    elif len(rows) <= EXACT_ROWS:
        every = np.arange(len(rows))
        found, distances = nearest(given[rows].astype(np.float64), every, every, wanted)
    elif engine == "pynndescent":
        found, distances = _by_pynndescent(points[rows], wanted, seed)
    else:
        found, distances = _by_cells(points, rows, wanted, seed, device, runner)
        found, distances = groups.astype(np.int32)[found[rows]], distances[rows]
    members, starts = np.argsort(groups, kind="stable"), np.r_[0, np.cumsum(np.bincount(groups))]
    return _expand_groups(found, distances, members, starts, k)


def _distinct(points: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """The first of each group of equal rows, and every row's group."""
    parts = in_threads(lambda rows: _hash_rows(points[rows].view(np.uint32)), slices(len(points), 4096))
    if max(largest for _, largest in parts) >= np.float32(np.inf).view(np.uint32):
        raise ValueError("features hold NaN or infinity")
    hashes = np.concatenate([hashes for hashes, _ in parts])
    _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
    return np.sort(firsts), np.argsort(np.argsort(firsts))[groups]


def _by_cells(
    table: Matrix, rows: np.ndarray, k: int, seed: int, device: str, runner: Runner | None
) -> tuple[np.ndarray, np.ndarray]:
    # Threads share the table, so workers gain something only where they bring more cores.
    runner = runner if runner and runner.clustered else InProcess()
    found, distances = np.full((len(table), k), -1, np.int32), np.full((len(table), k), np.inf, np.float32)
    with threadpool_limits(1, "blas"):
        plan = Plan.of(table, rows, k, seed)
        shards = plan.shards(gather=runner.clustered or isinstance(table, Spilled))
        for queries, best, lengths in runner.map(SearchShard(k, device), shards, device != "cpu"):
            found[queries], distances[queries] = best, lengths
    refine(plan, found, distances)
    return found, distances


def _by_pynndescent(points: np.ndarray, k: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    index = import_extra("pynndescent", "pynndescent").NNDescent(points, n_neighbors=k + 1, random_state=seed)
    found, distances = index.neighbor_graph
    order = np.argsort(found == np.arange(len(points))[:, None], axis=1, kind="stable")[:, :k]
    found, distances = np.take_along_axis(found, order, 1), np.take_along_axis(distances, order, 1)
    if len(short := np.flatnonzero((found < 0).any(1))):  # It marks neighbours that it failed to find with -1.
        found[short], distances[short] = nearest(points, short, np.arange(len(points)), k)
    return found, distances


@njit(cache=True, nogil=True)
def _hash_rows(bits: np.ndarray) -> tuple[np.ndarray, int]:
    """A 64-bit hash of each row of float32 bit patterns, and the largest pattern without its sign."""
    salts = np.arange(1, bits.shape[1] + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    hashes, largest = np.empty(len(bits), np.uint64), np.uint32(0)
    for row in range(len(bits)):
        total, line = np.uint64(0), bits[row]
        for column in range(len(line)):
            mixed = (np.uint64(line[column]) ^ salts[column]) * np.uint64(0xBF58476D1CE4E5B9)
            total += (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0x94D049BB133111EB)
            largest = max(largest, np.uint32(line[column] & np.uint32(0x7FFFFFFF)))
        hashes[row] = total
    return hashes, int(largest)


@njit(cache=True, nogil=True)
def _expand_groups(
    found: np.ndarray, distances: np.ndarray, members: np.ndarray, starts: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Neighbours of rows from neighbours of groups of equal rows. Equal rows form a ring, so that none is a hub."""
    indices, lengths = np.empty((len(members), k), np.int32), np.zeros((len(members), k), np.float32)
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
                    lengths[row, filled] = distances[group, rank]
                    filled += 1
    return indices, lengths
