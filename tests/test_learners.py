from importlib.util import find_spec
from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from graphmod import GraphmodError, solve_splines
from graphmod.config import GcnConfig
from graphmod.learn import conjugate, dropout, gcn, layers, propagation, reach, sparse, spline
from graphmod.learn.gcn import Gcn
from graphmod.learn.propagation import operator
from tests.conftest import needs
from tests.helpers import random_graph

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]
CPU = torch.device("cpu")


def some_labels(nodes, trials, seed=0):
    return np.random.default_rng(seed).choice([-1, 0, 1], (nodes, trials), p=[0.1, 0.8, 0.1]).astype(np.int8)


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


def problem():
    rng = np.random.default_rng(0)
    features, train = rng.normal(size=(90, 7)).astype(np.float32), some_labels(90, 3)
    train[:30], train[:70, 1] = 0, 0
    return random_graph(90, degree=2), features, train, np.where(np.arange(90) < 15, np.sign(features[:, 0]), 0)


def dense_odds(weights, features, layers):
    looped = torch.tensor(weights.toarray()).float() + torch.eye(len(features))
    adjacency, hidden = looped / (looped.sum(0) * looped.sum(1)[:, None]).sqrt(), torch.tensor(features)
    for layer in layers[:-1]:
        hidden = (adjacency @ hidden @ layer).relu()
    return adjacency @ hidden @ layers[-1]


@pytest.mark.parametrize(("backend", "device"), [("dgl", "cpu"), *(("torch", device) for device in DEVICES)])
@pytest.mark.parametrize(("layers", "input_dropout"), [(1, 0), (2, 0), (3, 0), (2, 1e-9)])
def test_gcn_trains_and_predicts_as_the_dense_formula_does(monkeypatch, backend, device, layers, input_dropout):
    if backend == "dgl":
        needs(find_spec("dgl"), "DGL has no build for this Python")
    monkeypatch.setattr(gcn, "fast_dtype", lambda device: torch.float32)
    monkeypatch.setattr(reach, "_ROWS", 8)
    weights, features, train, validation = problem()
    config = GcnConfig(layers=layers, dropout=0, input_dropout=input_dropout, epochs=40, patience=3, backend=backend)
    model, device = Gcn(weights, features, config), torch.device(device)
    fit = model.fit(train, validation, [5, 6, 7], device)
    scores = model.predict(fit.weights, device)
    for trial, seed in enumerate([5, 6, 7]):
        rng, sizes = np.random.default_rng(seed), [7, *[16] * (layers - 1), 2]
        own = [gcn._glorot([rng], *shape)[0].requires_grad_() for shape in pairwise(sizes)]
        adam = torch.optim.Adam([{"params": own[:1], "weight_decay": 5e-4}, {"params": own[1:]}], lr=0.01)
        history = []
        for _ in range(41):
            logits = dense_odds(weights, features, own)
            losses = [
                torch.nn.functional.cross_entropy(logits[y != 0], torch.tensor(y[y != 0] > 0).long())
                for y in (train[:, trial], validation)
            ]
            history.append((losses[1].item(), logits.softmax(1).detach().numpy()))
            if len(history) - 1 - np.argmin([loss for loss, _ in history]) >= 3:
                break
            adam.zero_grad()
            losses[0].backward()
            adam.step()
        best = min(history, key=lambda entry: entry[0])[1]
        np.testing.assert_allclose(scores[:, trial], best[:, 1] - best[:, 0], atol=2e-4)
    np.testing.assert_allclose(model.predict(fit.weights, device, np.array([3, 50])), scores[[3, 50]], atol=1e-6)


def test_the_two_layer_shortcut_has_autograds_gradients_under_dropout(monkeypatch):
    """With the same units dropped at every node, the blocks' order does not matter."""

    def by_unit(shape, rate, noise, like):
        return (torch.arange(shape[0]) % 3 > 0).float()[:, None].expand(len(noise), *shape).clone()

    monkeypatch.setattr(reach, "_ROWS", 8)
    monkeypatch.setattr(gcn, "fast_dtype", lambda device: torch.float32)
    monkeypatch.setattr(layers, "survivors", by_unit)
    monkeypatch.setattr(layers, "HELD_BYTES", 0)
    weights, features, train, validation = problem()
    taught, rngs = [np.flatnonzero(train[:, trial]) for trial in (1, 0, 2)], [np.random.default_rng(0)] * 2
    own = [gcn._glorot(rngs, *shape).requires_grad_() for shape in [(7, 16), (16, 2)]]
    built = Gcn(weights, features, GcnConfig(backend="torch"))._layers(taught, np.flatnonzero(validation), CPU)
    logits, expected = built.logits(own, np.array([0, 2]), rngs)[1], []
    for at, nodes in enumerate(taught[::2]):
        both = dense_odds(weights, features, [own[0][at], own[1][at] * 2 * by_unit((16, 1), 0, [0], None)[0]])[nodes]
        expected.append(both[:, 1] - both[:, 0])
    ours, plain = (torch.autograd.grad(torch.cat(some).square().sum(), own) for some in (logits, expected))
    torch.testing.assert_close((logits, ours), (expected, plain), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("shape", [(16, 300), (3, 40_001)])
def test_dropout_has_its_rate_and_differs_between_trials_and_epochs(shape):
    rngs = [np.random.default_rng(seed) for seed in range(2)]
    masks = torch.cat([dropout.dropped(torch.ones(1, *shape), 0.3, rngs) for _ in range(2)]).flatten(1)
    np.testing.assert_allclose([(masks == 0).float().mean(1), masks.mean(1)], [[0.3] * 4, [1] * 4], atol=0.03)
    np.testing.assert_allclose(np.corrcoef(masks), np.eye(4), atol=0.05)


@pytest.mark.parametrize("normalize", ["none", "rows", "columns"])
def test_gcn_with_dropout_learns_and_repeats(normalize):
    rng = np.random.default_rng(0)
    truth = np.repeat([1, -1], 100).astype(np.int8)
    features = (rng.normal(size=(200, 10)) + truth[:, None]).astype(np.float32)
    model = Gcn(
        sp.csr_array(sp.block_diag([random_graph(100)] * 2)), features, GcnConfig(normalize=normalize, epochs=60)
    )
    train, validation = np.tile(truth * (np.arange(200) % 10 == 0), (2, 1)).T, truth * (np.arange(200) % 10 == 1)
    first, again = (model.predict(model.fit(train, validation, [1, 2], CPU).weights, CPU) for _ in range(2))
    np.testing.assert_array_equal(first, again)
    assert (first[:, 0] != first[:, 1]).any()
    assert np.mean(np.sign(first) == truth[:, None]) > 0.97


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 8, 32, 56, 59])
def test_every_product_equals_scipys(width, dtype):
    matrix = sp.random_array((3000, 2000), density=0.03, rng=0, dtype=dtype, format="csr")
    matrix = sp.csr_array(sp.vstack([matrix, sp.csr_array((2, 2000), dtype=dtype)]))
    dense = np.random.default_rng(0).standard_normal((2000, width), dtype)
    on_a_gpu = propagation._bagged(*map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data, dense)))
    for product in (operator(matrix, CPU)(torch.from_numpy(dense)), on_a_gpu):
        np.testing.assert_allclose(product, matrix @ dense, atol=1000 * np.finfo(dtype).eps)


def test_the_gpus_steps_equal_the_fused_ones(monkeypatch):
    monkeypatch.setattr(sparse, "_BLOCK", 400)
    weights, labels = random_graph(1500), some_labels(1500, 3)
    fused = solve_splines(weights, labels)
    monkeypatch.setattr(conjugate, "_FUSED", conjugate._PLAIN)
    np.testing.assert_allclose(solve_splines(weights, labels), fused, atol=1e-5)
