from importlib.util import find_spec
from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from graphmod.config import GcnConfig
from graphmod.learn import dropout, gcn, layers, receptive_field
from graphmod.learn.gcn import Gcn
from graphmod.learn.labels import balanced
from tests.conftest import needs
from tests.helpers import random_graph
from tests.learn.helpers import CPU, DEVICES, some_labels


def problem():
    rng = np.random.default_rng(0)
    features, train = rng.normal(size=(90, 7)).astype(np.float32), some_labels(90, 3)
    train[:30], train[:70, 1] = 0, 0
    return random_graph(90, degree=2), features, train, np.where(np.arange(90) < 15, np.sign(features[:, 0]), 0)


def dense_logits(weights, features, layers):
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
    monkeypatch.setattr(receptive_field, "BLOCK_ROWS", 8)
    weights, features, train, validation = problem()
    config = GcnConfig(layers=layers, dropout=0, input_dropout=input_dropout, epochs=40, patience=3, backend=backend)
    model, device = Gcn(weights, features, config), torch.device(device)
    fit = model.fit(train, validation, [5, 6, 7], device)
    scores = model.predict(fit.weights, device)
    ran = {"dgl" if backend == "dgl" else "numba" if device == CPU else "torch"}
    assert fit.libraries == (ran if input_dropout else ran | {"numba"})
    for trial, seed in enumerate([5, 6, 7]):
        rng, sizes = np.random.default_rng(seed), [7, *[16] * (layers - 1), 2]
        own = [gcn._glorot([rng], *shape)[0].requires_grad_() for shape in pairwise(sizes)]
        adam = torch.optim.Adam([{"params": own[:1], "weight_decay": 5e-4}, {"params": own[1:]}], lr=0.01)
        history = []
        for _ in range(41):
            logits = dense_logits(weights, features, own)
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

    monkeypatch.setattr(receptive_field, "BLOCK_ROWS", 8)
    monkeypatch.setattr(gcn, "fast_dtype", lambda device: torch.float32)
    monkeypatch.setattr(layers, "keep_mask", by_unit)
    monkeypatch.setattr(layers, "HELD_BYTES", 0)
    weights, features, train, validation = problem()
    training, rngs = [np.flatnonzero(train[:, trial]) for trial in (1, 0, 2)], [np.random.default_rng(0)] * 2
    own = [gcn._glorot(rngs, *shape).requires_grad_() for shape in [(7, 16), (16, 2)]]
    built = Gcn(weights, features, GcnConfig(backend="torch"))._layers(training, np.flatnonzero(validation), CPU)
    logits, expected = built.logits(own, np.array([0, 2]), rngs)[1], []
    for at, nodes in enumerate(training[::2]):
        both = dense_logits(weights, features, [own[0][at], own[1][at] * 2 * by_unit((16, 1), 0, [0], None)[0]])[nodes]
        expected.append(both[:, 1] - both[:, 0])
    ours, plain = (torch.autograd.grad(torch.cat(some).square().sum(), own) for some in (logits, expected))
    torch.testing.assert_close((logits, ours), (expected, plain), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("shape", [(16, 300), (3, 40_001)])
def test_dropout_has_its_rate_and_differs_between_trials_and_epochs(shape):
    rngs = [np.random.default_rng(seed) for seed in range(2)]
    masks = torch.cat([dropout.dropout(torch.ones(1, *shape), 0.3, rngs) for _ in range(2)]).flatten(1)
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


@pytest.mark.parametrize("input_dropout", [0, 0.1])
def test_a_bias_is_a_constant_column(input_dropout):
    (weights, features, _, _), config = problem(), GcnConfig(input_dropout=input_dropout)
    by_hand = Gcn(weights, np.c_[features, np.full(90, gcn._BIAS)], config)
    np.testing.assert_allclose(Gcn(weights, features, config, bias=True).inputs, by_hand.inputs, atol=1e-5)


def test_a_labels_size_is_its_weight_and_the_rarer_class_gets_more():
    logits = torch.tensor([0.3, -1.0])
    assert gcn._loss(logits, torch.tensor([2.0, -1])) * 2 == pytest.approx(
        gcn._loss(logits[[0, 0, 1]], torch.tensor([1, 1, -1])) * 3
    )
    labels = np.int8([[1, -1]] + [[-1, 1]] * 4 + [[0, 0]])
    np.testing.assert_allclose(
        balanced(labels).T, [[2.5] + [-0.625] * 4 + [0], [-5 / 3] + [5 / 6] * 4 + [0]], rtol=1e-6
    )
