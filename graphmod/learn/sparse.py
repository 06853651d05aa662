"""A sparse matrix times tens of columns, on the CPU."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from graphmod.threads import in_threads, slices

T = TypeVar("T")
_BLOCK = 16384
LANES = 8
"""Columns are multiplied this many at a time, and any that remain one by one."""


def multiply(matrix: sp.csr_array, dense: np.ndarray) -> np.ndarray:
    """`matrix @ dense`, both of one float type and `dense` contiguous. Several times faster than SciPy or torch."""
    out = np.empty((matrix.shape[0], dense.shape[1]), dense.dtype)
    over_rows(lambda rows: _multiply(matrix.indptr, matrix.indices, matrix.data, dense, out, *rows), len(out))
    return out


def over_rows(work: Callable[[tuple[int, int]], T], count: int) -> list[T]:
    """`work((first, last))` over blocks of `count` rows. The blocks, and so any sums, ignore the cores."""
    return in_threads(work, [(rows.start, rows.stop) for rows in slices(count, _BLOCK)])


@intrinsic(prefer_literal=True)
def _row(
    _: Any, lanes: Any, columns: Any, values: Any, dense: Any, out: Any, row: Any, lane: Any, at: Any, stop: Any
) -> Any:
    """out[row, lane : lane + lanes] = values[at:stop] @ dense[columns[at:stop], lane : lane + lanes], in registers.

    numba keeps such sums in memory, which takes twice as long. LLVM fits the vector to any processor.
    """
    kinds = columns, values, dense, out

    def generate(context: Any, builder: Any, _: Any, given: Any) -> Any:
        index, weight, source, target = (
            context.make_array(k)(context, builder, a) for k, a in zip(kinds, given[1:5], strict=True)
        )
        vector = ir.VectorType(context.get_value_type(dense.dtype), lanes.literal_value)
        width, total = builder.extract_value(source.shape, 1), cgutils.alloca_once_value(builder, vector(None))

        def lanes_of(array: Any, line: Any) -> Any:
            offset = builder.add(builder.mul(line, width), given[6])
            return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())

        with cgutils.for_range(builder, given[8], given[7]) as loop:
            column = context.cast(
                builder, builder.load(builder.gep(index.data, [loop.index])), columns.dtype, types.intp
            )
            value = builder.insert_element(
                vector(None), builder.load(builder.gep(weight.data, [loop.index])), ir.IntType(32)(0)
            )
            spread = builder.shuffle_vector(value, value, ir.VectorType(ir.IntType(32), vector.count)(None))
            term = builder.fmul(spread, builder.load(lanes_of(source, column), align=4), flags=["contract"])
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        builder.store(builder.load(total), lanes_of(target, given[5]), align=4)
        return context.get_dummy_value()

    return types.none(lanes, *kinds, *[types.intp] * 4), generate


@njit(cache=True, nogil=True)
def _multiply(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    dense: np.ndarray,
    out: np.ndarray,
    first: int,
    last: int,
) -> None:
    for row in range(first, last):
        lane, at, stop = 0, starts[row], starts[row + 1]
        while lane + 32 <= dense.shape[1]:
            _row(32, columns, values, dense, out, row, lane, at, stop)
            lane += 32
        while lane + LANES <= dense.shape[1]:
            _row(LANES, columns, values, dense, out, row, lane, at, stop)
            lane += LANES
        while lane < dense.shape[1]:
            _row(1, columns, values, dense, out, row, lane, at, stop)
            lane += 1
