"""GraphMOD-Net's GCN (Kipf and Welling), trained as many trials at once.

With A' = D^-1/2 (A + I) D^-1/2, a layer maps H to relu(A' H W), and the last to softmax(A' H W). A' X never changes,
so it is computed once and the first layers of all trials are one matrix product. Training touches only the nodes
that a labelled node depends on. Each trial has its own weights, dropout, Adam state and early stopping.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.sparse as sp
import torch
from torch.nn import functional as F

from graphmod.config import GcnConfig
from graphmod.device import fast_dtype
from graphmod.errors import GraphmodError
from graphmod.learn.layers import Layers, Weights
from graphmod.learn.propagation import operator, shared_tensor
from graphmod.learn.receptive_field import BLOCK_ROWS, ReceptiveField
from graphmod.store.spilled import HELD_BYTES
from graphmod.threads import slices

_BIAS = 10
"""The constant column's value. The others have a deviation of 1, so it is learned before they can stand in for it."""
_BETA_1 = 0.9
"""Adam's decay of the gradient's mean. This and the next are the defaults of Kingma and Ba."""
_BETA_2 = 0.999
"""Adam's decay of the gradient's square."""


@dataclass(frozen=True)
class Fit:
    weights: Weights
    """Each trial's weights at its lowest validation loss."""
    epochs: np.ndarray
    """How many epochs each trial ran."""
    libraries: set[str]
    """Those that multiplied by the graph."""


def normalized_adjacency(weights: sp.csr_array) -> sp.csr_array:
    """A' = D^-1/2 (A + I) D^-1/2 in float32, where A is `weights` and D holds the row sums of A + I."""
    looped = sp.csr_array(weights + sp.eye_array(weights.shape[0], dtype=np.float32), dtype=np.float32)
    scale = 1 / np.sqrt(looped.sum(1))
    looped.data *= np.repeat(scale, np.diff(looped.indptr)) * scale[looped.indices]
    return looped


def normalized_features(features: np.ndarray, how: str) -> np.ndarray:
    """(nodes, features) under the setting `gcn.normalize`."""
    if how == "rows":
        return features / np.maximum(np.abs(features).sum(1, keepdims=True), 1e-12)
    if how == "columns":
        return (features - features.mean(0)) / np.maximum(features.std(0), 1e-6)
    return features


class Gcn:
    """A graph and its features made ready for many trials. It pickles, so one copy can serve every worker."""

    def __init__(self, weights: sp.csr_array, features: np.ndarray, config: GcnConfig, bias: bool = False) -> None:
        """With `bias`, X gains a constant column. The papers' GCN has none, so it cannot learn that most nodes move."""
        self.config, self.adjacency = config, normalized_adjacency(weights)
        self.inputs = np.asarray(normalized_features(features, config.normalize), np.float32)
        constant = np.full((len(features), int(bias)), _BIAS, np.float32)
        if config.input_dropout:
            self.inputs = np.hstack([self.inputs, constant]) if bias else self.inputs
            return
        source, width = shared_tensor(self.inputs), features.shape[1]
        halved = self.inputs.nbytes > HELD_BYTES and max(self.inputs.max(), -self.inputs.min()) < 1e4
        self.inputs = np.empty(
            (len(features), width + bias), np.float16 if halved else np.float32
        )  # Millions must fit.
        self.inputs[:, width:] = self.adjacency @ constant
        for rows in slices(len(features), BLOCK_ROWS):
            shared_tensor(self.inputs)[rows, :width] = operator(self.adjacency[rows], "cpu", "numba")(source)

    def fit(self, train: np.ndarray, validation: np.ndarray, seeds: Sequence[int], device: torch.device) -> Fit:
        """Train a trial per column of `train` (nodes, trials), all stopped by `validation` (nodes,).

        Both hold 1 (moving), -1 (static) or 0 (not used), times the node's weight if it has one.
        Each trial minimises its training nodes' cross-entropy
        (GraphMOD-Net's Equation 3) by Adam, and leaves the batch once its validation loss has stopped falling.
        """
        config, rngs = self.config, [np.random.default_rng(seed) for seed in seeds]
        sizes = [self.inputs.shape[1], *[config.width] * (config.layers - 1), 2]
        weights = [_glorot(rngs, *shape).to(device) for shape in pairwise(sizes)]
        best, moments = [w.clone() for w in weights], [(torch.zeros_like(w), torch.zeros_like(w)) for w in weights]
        lowest, (waited, epochs) = np.full(len(seeds), np.inf), np.zeros((2, len(seeds)), int)
        order = np.argsort(np.count_nonzero(train, axis=0), kind="stable")
        training, evaluated = [np.flatnonzero(train[:, trial]) for trial in order], np.flatnonzero(validation)
        labels = [shared_tensor(train[nodes, trial]).to(device) for nodes, trial in zip(training, order, strict=True)]
        layers, targets = (
            self._layers(training, evaluated, device),
            shared_tensor(validation[evaluated, None]).to(device),
        )
        ranks = np.arange(len(seeds))  # The places in `order` of the trials that still run.
        for epoch in range(1, config.epochs + 2):  # The last pass only validates.
            active = order[ranks]
            current = [layer[active].requires_grad_() for layer in weights]
            clean, noisy = layers.logits(current, ranks, [rngs[trial] for trial in active if epoch <= config.epochs])
            losses = _loss(clean, targets).cpu().numpy()
            if not np.isfinite(losses).all():
                raise GraphmodError(f"the GCN diverged: lower gcn.learning_rate (now {config.learning_rate})")
            better = losses < lowest[active]
            for kept, layer in zip(best, weights, strict=True):
                kept[active[better]] = layer[active[better]]
            lowest[active[better]], waited[active] = losses[better], np.where(better, 0, waited[active] + 1)
            running = waited[active] < config.patience
            if epoch > config.epochs or not running.any():
                break
            gradients = torch.autograd.grad(list(map(_loss, noisy, (labels[rank] for rank in ranks))), current)
            gradients[0].add_(current[0].detach(), alpha=config.weight_decay)
            for layer, gradient, (mean, square) in zip(weights, gradients, moments, strict=True):
                mean[active] = mean[active].lerp(gradient, 1 - _BETA_1)
                square[active] = square[active].lerp(gradient * gradient, 1 - _BETA_2)
                deviation = (square[active] / (1 - _BETA_2**epoch)).sqrt_().add_(1e-8)
                layer[active] -= config.learning_rate / (1 - _BETA_1**epoch) * mean[active] / deviation
            ranks, epochs[active[running]] = ranks[running], epoch
        libraries = {step.library for step in (layers.field.evaluation, *layers.field.hidden)}
        return Fit(best, epochs, libraries if config.input_dropout else libraries | {"numba"})  # numba made A' X.

    def predict(self, weights: Weights, device: torch.device, nodes: np.ndarray | None = None) -> np.ndarray:
        """P(moving) - P(static) of shape (nodes, trials), for `nodes` or for all."""
        layers = self._layers([], np.arange(len(self.inputs)) if nodes is None else nodes, device)
        with torch.no_grad():
            return torch.tanh(layers.logits(weights, np.arange(len(weights[0])), ())[0] / 2).cpu().numpy()

    def _layers(self, training: Sequence[np.ndarray], evaluated: np.ndarray, device: torch.device) -> Layers:
        hops = self.config.layers - (not self.config.input_dropout)  # The first is already in `inputs`.
        field = ReceptiveField(self.adjacency, hops, training, evaluated, device, self.config.backend)
        return Layers(self.inputs, field, self.config, device, fast_dtype(device) if training else torch.float32)


def _glorot(rngs: Sequence[np.random.Generator], inputs: int, outputs: int) -> torch.Tensor:
    """(trials, inputs, outputs), from Glorot and Bengio's uniform distribution."""
    limit = (6 / (inputs + outputs)) ** 0.5
    return torch.from_numpy(np.stack([rng.uniform(-limit, limit, (inputs, outputs)) for rng in rngs])).float()


def _loss(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """The mean cross-entropy over nodes, which are the first axis, each weighted by the size of its label."""
    return (F.softplus(-logits * labels.sign()) * labels.abs()).sum(0) / max(1, len(logits))
