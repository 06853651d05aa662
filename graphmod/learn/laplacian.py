"""One linear system in a graph's Laplacian L = D - W, without torch. `spline.py` solves whole sweeps."""

import numpy as np
import scipy.sparse as sp

from graphmod.errors import GraphmodError
from graphmod.learn.conjugate import conjugate_gradients

_TOLERANCE = 1e-3
"""Scores are only thresholded and ranked, so three digits are enough."""


def shifted_laplacian(weights: sp.csr_array, shift: float) -> sp.csr_array:
    """L + shift I, in the float type of `weights`."""
    return sp.diags_array(weights.sum(1) + weights.dtype.type(shift), format="csr") - weights


def solve_laplacian(
    weights: sp.csr_array, shift: float, values: np.ndarray, known: np.ndarray | None = None
) -> np.ndarray:
    """A smooth signal z of shape (nodes,), from real `values` of that shape. `weights` is W, symmetric.

    Given the booleans `known`, z equals `values` there and minimises z' (L + shift I) z: the variational spline.
    Without them, (L + shift I) z = values. With a shift of 1, that z minimises |z - values|^2 + z' L z.
    """
    matrix, column = shifted_laplacian(weights, shift), values[:, None]
    fixed = np.zeros(column.shape, bool) if known is None else known[:, None]
    source = column if known is None else 0
    z = conjugate_gradients(matrix.dot, matrix.diagonal(), column * fixed, ~fixed, _TOLERANCE, 5000, source)
    if z is None:
        raise GraphmodError("the graph solve did not converge")
    return z[:, 0]
