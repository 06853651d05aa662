"""A sparse matrix times tens of columns, on the CPU: where a sweep spends most of its time.

This is the one kernel that is written as LLVM IR, through numba's `intrinsic`. A row's sums must stay in vector
registers, and numba's own loops keep them in memory. With 32 float32 columns of a 30-neighbour graph of 100,000 nodes,
on one AVX-512 core, it takes 11 ms. SciPy takes 28, the best plain numba loop 60, and torch's embedding bag 13.
tests/learn/test_sparse.py compiles it afresh, so a change in numba or llvmlite fails there.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from graphmod.threads import in_row_blocks

LANES = 8
"""Columns are multiplied 32 or this many at a time, and any that remain one by one."""


def multiply(matrix: sp.csr_array, dense: np.ndarray) -> np.ndarray:
    """`matrix @ dense`, both of one float type, with `dense` two-dimensional and C-contiguous."""
    out, csr = np.empty((matrix.shape[0], dense.shape[1]), dense.dtype), (matrix.indices, matrix.data)
    in_row_blocks(lambda rows: _multiply(matrix.indptr[rows.start :], *csr, dense, out[rows]), len(out))
    return out


@intrinsic(prefer_literal=True)
def _row(
    _: Any, lanes: Any, columns: Any, values: Any, dense: Any, out: Any, row: Any, lane: Any, at: Any, stop: Any
) -> Any:
    """out[row, lane : lane + lanes] = values[at:stop] @ dense[columns[at:stop], lane : lane + lanes].

    `lanes` is a literal. LLVM fits a vector of that length to any processor.
    """
    kinds = columns, values, dense, out

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        _, *arrays, row, lane, at, stop = arguments
        index, weight, source, target = (
            context.make_array(k)(context, builder, arrays[n]) for n, k in enumerate(kinds)
        )
        vector, int32 = ir.VectorType(context.get_value_type(dense.dtype), lanes.literal_value), ir.IntType(32)
        width, total = builder.extract_value(source.shape, 1), cgutils.alloca_once_value(builder, vector(None))

        def lanes_of(array: Any, line: Any) -> Any:
            """A pointer to array[line, lane : lane + lanes]."""
            offset = builder.add(builder.mul(line, width), lane)
            return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())

        with cgutils.for_range(builder, stop, at) as loop:
            column, value = (builder.load(builder.gep(array.data, [loop.index])) for array in (index, weight))
            column = context.cast(builder, column, columns.dtype, types.intp)
            value = builder.insert_element(vector(None), value, int32(0))
            broadcast = builder.shuffle_vector(value, value, ir.VectorType(int32, vector.count)(None))
            term = builder.fmul(broadcast, builder.load(lanes_of(source, column), align=4), flags=["contract"])
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        builder.store(builder.load(total), lanes_of(target, row), align=4)
        return context.get_dummy_value()

    return types.none(lanes, *kinds, *[types.intp] * 4), generate


@njit(cache=True, nogil=True)
def _multiply(starts: np.ndarray, columns: np.ndarray, values: np.ndarray, dense: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the first rows of the CSR matrix (starts, columns, values) times `dense`."""
    for row in range(len(out)):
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
