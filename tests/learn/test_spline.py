import numpy as np
import pytest
import scipy.sparse as sp

from graphmod import GraphmodError, solve_splines
from graphmod.learn import spline
from tests.helpers import random_graph
from tests.learn.helpers import DEVICES, some_labels


def equation_7(weights, labels, epsilon, beta):
    """GraphBGS's closed form, once per class, as moving less static."""
    values, vectors = np.linalg.eigh(np.diag(weights.sum(1) + epsilon) - weights.toarray())
    kernel, known = (vectors * values**-beta) @ vectors.T, labels != 0
    classes = kernel[:, known] @ np.linalg.solve(kernel[np.ix_(known, known)], np.c_[labels == 1, labels == -1][known])
    return classes[:, 0] - classes[:, 1]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dense", [1000, 0], ids=["closed", "iterative"])
@pytest.mark.parametrize(("epsilon", "beta"), [(0.2, 1), (0.01, 2), (1, 0.5), (0.2, 1.5)])
def test_spline_equals_the_closed_form(monkeypatch, epsilon, beta, dense, device):
    monkeypatch.setattr(spline, "DENSE_NODES", dense)
    monkeypatch.setattr(spline, "BATCH", 2)
    weights, labels = random_graph(80), some_labels(80, 3)
    expected = np.column_stack([equation_7(weights, trial, epsilon, beta) for trial in labels.T])
    np.testing.assert_allclose(solve_splines(weights, labels, epsilon, beta, device=device), expected, atol=1e-4)


@pytest.mark.parametrize("dense", [1000, 0])
@pytest.mark.parametrize(("epsilon", "beta"), [(0, 1), (0, 2), (0, 0.5), (0.2, 1), (0.2, 0.5)])
def test_a_component_without_labels_scores_zero(monkeypatch, epsilon, beta, dense):
    monkeypatch.setattr(spline, "DENSE_NODES", dense)
    path = sp.diags_array([np.ones(4), np.ones(4)], offsets=[1, -1])
    labels = np.array([1, 0, 0, 0, -1] + [0] * 6)
    scores = solve_splines(sp.block_diag([path, path, [[0]]]), labels, epsilon, beta)
    assert not scores[5:].any()
    assert scores[1] == pytest.approx(-scores[3])
    assert 0.1 < scores[1] < 1
    if (epsilon, beta) == (0, 1):
        np.testing.assert_allclose(scores[:5], [1, 0.5, 0, -0.5, -1], atol=1e-6)


def test_spline_refuses_what_it_cannot_answer():
    weights, labels = random_graph(1500), some_labels(1500, 2)
    with pytest.raises(GraphmodError, match="did not converge"):
        solve_splines(weights, labels, max_iterations=2)
    with pytest.raises(ValueError, match="symmetric"):
        solve_splines(sp.triu(weights), labels)
    with pytest.raises(ValueError, match="labels must be"):
        solve_splines(weights, labels * 2)
    assert not solve_splines(weights, labels * 0).any()
