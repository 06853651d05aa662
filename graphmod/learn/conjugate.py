"""Conjugate gradients with a Jacobi preconditioner: the iterative solver of every Laplacian system in graphmod.

Many right-hand sides are solved at once, a column each, with their own step sizes. Arrays are numpy's on a CPU and
torch's on a GPU. This module never imports torch, so `detect` can use it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import njit
from numpy import ndarray

from graphmod.threads import in_row_blocks

Array = Any
"""A numpy array or a torch tensor."""
Operator = Callable[[Array], Array]
"""Maps a dense (columns of a matrix, anything) array to the matrix's product with it."""


def conjugate_gradients(
    product: Operator, diagonal: Array, start: Array, free: Array, tolerance: float, iterations: int, source: Array = 0
) -> Array | None:
    """Per column, the z that solves Q z = `source` in its `free` rows and equals `start` in the others.

    Args:
        product: Multiplies by Q, which is symmetric and positive semi-definite.
        diagonal: (nodes,), Q's diagonal or an estimate of it.
        start: (nodes, columns), the first guess. It is not changed.
        free: Booleans of that shape.
        tolerance: A column stops when its preconditioned residual has shrunk by this factor.
        iterations: The most that are tried.
        source: The right-hand side, 0 or of `start`'s shape.

    Returns:
        z, or None if some column has not converged.
    """
    fused = isinstance(start, ndarray) and start.shape[1] > 1
    curvature, descend, redirect = _FUSED if fused else _PLAIN
    z, direction, jacobi = 1 * start, _aligned_zeros(start) if fused else 0 * start, 1 / (diagonal + (diagonal == 0))
    residual, ratio = (source - product(start)) * free, 0 * start[0]
    error = descend(z, residual, direction, direction, jacobi, ratio)  # A step of length 0 only measures.
    goal = error * tolerance**2
    for _ in range(iterations):
        if not (active := error > goal).any():
            break
        redirect(direction, residual, jacobi, ratio)
        image = product(direction)
        step = active * error / (curvature(image, direction, free) + ~active)  # Finished columns stand still.
        previous, error = error, descend(z, residual, direction, image, jacobi, step)
        ratio = active * error / (previous + ~active)
    return z if (error <= goal).all() else None


def _curvature(image: Array, direction: Array, free: Array) -> Array:
    """p' Q p per column, for the direction p and its `image` Q p, which loses its fixed rows."""
    image *= free
    return (image * direction).sum(0)


def _descend(z: Array, residual: Array, direction: Array, image: Array, jacobi: Array, step: Array) -> Array:
    """Move z by `step` along p and update the residual r. Returns r' M r per column, M being the preconditioner."""
    z += step * direction
    residual -= step * image
    return jacobi @ residual**2


def _redirect(direction: Array, residual: Array, jacobi: Array, ratio: Array) -> None:
    """The next direction: p = M r + ratio p."""
    direction[:] = ratio * direction + jacobi[:, None] * residual


# With many columns on a CPU, memory is the limit. So each step has a twin that makes one pass over a block of rows,
# and adds its column sums to `sums`.


@njit(cache=True, nogil=True)
def _curvature_rows(sums: ndarray, image: ndarray, direction: ndarray, free: ndarray) -> None:
    for row in range(len(image)):
        for column in range(len(sums)):
            image[row, column] *= free[row, column]
            sums[column] += image[row, column] * direction[row, column]


@njit(cache=True, nogil=True)
def _descend_rows(
    sums: ndarray, z: ndarray, residual: ndarray, direction: ndarray, image: ndarray, jacobi: ndarray, step: ndarray
) -> None:
    for row, weight in enumerate(jacobi):
        for column in range(len(sums)):
            z[row, column] += step[column] * direction[row, column]
        for column in range(len(sums)):
            remaining = residual[row, column] - step[column] * image[row, column]
            residual[row, column] = remaining
            sums[column] += weight * remaining * remaining


@njit(cache=True, nogil=True)
def _redirect_rows(sums: ndarray, direction: ndarray, residual: ndarray, jacobi: ndarray, ratio: ndarray) -> None:
    for row, weight in enumerate(jacobi):
        for column in range(len(sums)):
            direction[row, column] = ratio[column] * direction[row, column] + weight * residual[row, column]


def _aligned_zeros(like: ndarray) -> ndarray:
    """Zeros that start on a 64-byte cache line. The product gathers their rows, and is a sixth slower otherwise."""
    memory = np.zeros(like.nbytes + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][: like.nbytes].view(like.dtype).reshape(like.shape)


def _in_blocks(kernel: Callable[..., None], per_node: int, *arrays: ndarray) -> ndarray:
    """Run a kernel on all cores, and total its sums. The first `per_node` arrays have a row for each node."""

    def block(rows: slice) -> ndarray:
        kernel(sums := np.zeros_like(arrays[0][0]), *(array[rows] for array in arrays[:per_node]), *arrays[per_node:])
        return sums

    return np.sum(in_row_blocks(block, len(arrays[0])), 0)


_PLAIN: tuple[Callable[..., Array], ...] = _curvature, _descend, _redirect
_FUSED = tuple(partial(_in_blocks, *step) for step in ((_curvature_rows, 3), (_descend_rows, 5), (_redirect_rows, 3)))
