"""Find most of what the cells missed, from the neighbours that they found (Dong et al.'s NN-descent)."""

import numpy as np
from numba import njit

from graphmod.graph.knn.cells import Cell, Plan
from graphmod.graph.knn.nearest import Array, measure, merge
from graphmod.threads import in_threads, slices

_EXPANDED = 30
"""Most neighbours of a row whose own neighbours are tried."""
_MARGIN = 1.2
"""A row is measured in full if it looks at most this much farther than a known neighbour, in squares."""


def refine(plan: Plan, found: Array, distances: Array) -> None:
    """Improve the lists in place. They have a row for each of the table's; those not searched hold -1."""
    _reciprocate(found, distances)
    before = found.copy()  # So that no thread's answer depends on another's pace.

    def descend(cells: list[Cell]) -> None:
        points, marks = np.asarray(plan.table), np.full(len(found), -1, np.int32)
        for cell in cells:
            _descend(points, plan.sketch.points if plan.sketch else points, cell, marks, before, found, distances)

    in_threads(descend, [cells[some] for cells in plan.groups for some in slices(len(cells), 32)])


@njit(cache=True, nogil=True)
def _reciprocate(found: Array, distances: Array) -> None:
    """Offer each row to its own neighbours. A pair that one end missed was often found by the other."""
    last = found.shape[1] - 1
    worst = distances[:, last].copy()
    for row in range(len(found)):
        for rank in range(last + 1):
            other, distance = found[row, rank], distances[row, rank]
            if distance < worst[other]:
                known = False
                for at in range(last + 1):
                    known |= found[other, at] == row
                if not known:
                    at = last
                    while at > 0 and distances[other, at - 1] > distance:
                        found[other, at], distances[other, at] = found[other, at - 1], distances[other, at - 1]
                        at -= 1
                    found[other, at], distances[other, at] = row, distance
                    worst[other] = distances[other, last]


@njit(cache=True, nogil=True)
def _descend(
    points: Array, coarse: Array, cell: Cell, marks: Array, before: Array, found: Array, distances: Array
) -> None:
    """One step of NN-descent: try the neighbours' neighbours that were not among the cell's candidates.

    `coarse` is the sketch, or `points`. `marks` holds, for each row, the last query that tried it or a negative
    number for the last cell that did, so it never needs clearing.
    """
    queries, candidates = cell
    k, whole_cell = found.shape[1], -2 - queries[0]
    ids, squares = np.empty(k * k + k + 4, np.int32), np.empty(k * k + k + 4, np.float32)
    marks[candidates] = whole_cell
    for query in queries:
        count = 0
        for other in before[query]:
            ids[count] = other
            count += 1
            if marks[other] != whole_cell:
                marks[other] = query
        for other in before[query, :_EXPANDED]:
            for further in before[other]:
                if marks[further] != whole_cell and marks[further] != query:
                    marks[further], ids[count] = query, further
                    count += 1
        if count > k:
            measure(coarse, query, ids, count, squares)
            bound, total, count = min(_MARGIN * squares[:k].max(), distances[query, k - 1] ** 2), count, 0
            for at in range(k, total):
                ids[count] = ids[at]
                count += squares[at] <= bound
            if count:
                measure(points, query, ids, count, squares)
                np.sqrt(squares[:count], squares[:count])
                merge(ids, squares, count, found[query], distances[query])
