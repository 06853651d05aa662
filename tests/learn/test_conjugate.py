import subprocess
import sys

import numpy as np
import torch

from graphmod import threads
from graphmod.learn.conjugate import conjugate_gradients
from graphmod.learn.laplacian import shifted_laplacian, solve_laplacian
from graphmod.learn.propagation import operator
from tests.helpers import random_graph
from tests.learn.helpers import some_labels


def dense_spline(matrix, values, known):
    z = values * known
    z[~known] = np.linalg.solve(matrix[~known][:, ~known], -matrix[~known] @ z)
    return z


def test_the_fused_steps_and_a_gpus_steps_equal_a_dense_solve(monkeypatch):
    monkeypatch.setattr(threads, "_BLOCK_ROWS", 70)
    matrix, labels = shifted_laplacian(random_graph(200), 0.2), some_labels(200, 3).astype(float)
    labels[:, 1] = 0  # Solved from the start, while the others go on.
    expected = np.column_stack([dense_spline(matrix.toarray(), column, column != 0) for column in labels.T])
    arrays = matrix.diagonal(), labels, labels == 0
    for product, given in ((matrix.dot, arrays), (operator(matrix, "cpu", "torch"), map(torch.from_numpy, arrays))):
        np.testing.assert_allclose(conjugate_gradients(product, *given, 1e-8, 200), expected, atol=1e-6)


def test_real_values_are_smoothed_and_interpolated():
    weights, values = random_graph(200).astype(np.float32), np.random.default_rng(0).standard_normal(200, np.float32)
    laplacian, known = np.diag(weights.sum(1)) - weights.toarray(), np.arange(200) < 30
    values[0] = 0  # A known zero is still known.
    smooth, spline = solve_laplacian(weights, 1, values), solve_laplacian(weights, 0.2, values, known)
    np.testing.assert_allclose(smooth, np.linalg.solve(laplacian + np.eye(200), values), atol=3e-3)
    np.testing.assert_allclose(spline, dense_spline(laplacian + 0.2 * np.eye(200), values, known), atol=3e-3)
    assert smooth.dtype == spline.dtype == np.float32


def test_the_solver_imports_no_torch():
    script = "import sys, graphmod.learn.laplacian; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
