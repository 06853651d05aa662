"""GraphMOD-Net's GCN (Kipf and Welling), trained as many trials at once.

With A' = D^-1/2 (A + I) D^-1/2, a layer maps H to relu(A' H W), and the last to softmax(A' H W). A' X never changes,
so it is computed once and the first layers of all trials are one matrix product. Training touches only the nodes
that a labelled node can see. Each trial has its own weights, dropout, Adam state and early stopping.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch.nn import functional as F

from graphmod.config import GcnConfig
from graphmod.device import fast_dtype
from graphmod.errors import GraphmodError
from graphmod.learn.propagation import Operator, operator, pick_backend, shared_tensor

Weights = list[torch.Tensor]
"""One (trials, inputs, outputs) tensor per layer."""


@dataclass(frozen=True)
class Fit:
    weights: Weights
    """Each trial's weights at its lowest validation loss."""
    epochs: np.ndarray
    """How many epochs each trial ran."""


def normalized_adjacency(weights: sp.csr_array) -> sp.csr_array:
    """A' of the module's formula."""
    looped = sp.csr_array(weights + sp.eye_array(weights.shape[0], dtype=np.float32), dtype=np.float32)
    scale = 1 / np.sqrt(looped.sum(1))
    looped.data *= np.repeat(scale, np.diff(looped.indptr)) * scale[looped.indices]
    return looped


def normalized_features(features: np.ndarray, how: str) -> np.ndarray:
    if how == "rows":
        return features / np.maximum(np.abs(features).sum(1, keepdims=True), 1e-12)
    if how == "columns":
        return (features - features.mean(0)) / np.maximum(features.std(0), 1e-6)
    return features


class Gcn:
    """A graph and its features made ready for many trials. It pickles, so one copy can serve every worker."""

    def __init__(self, weights: sp.csr_array, features: np.ndarray, config: GcnConfig) -> None:
        self.config, self.adjacency = config, normalized_adjacency(weights)
        self.inputs = np.asarray(normalized_features(features, config.normalize), np.float32)
        if not config.input_dropout:
            self.inputs = operator(self.adjacency, torch.device("cpu"))(shared_tensor(self.inputs)).numpy()

    def fit(self, train: np.ndarray, validation: np.ndarray, seeds: Sequence[int], device: torch.device) -> Fit:
        """Train a trial per column of `train` (nodes, trials), all stopped by `validation` (nodes,).

        Both hold 1 (moving), -1 (static) or 0 (not used).
        """
        config, rngs = self.config, [np.random.default_rng(seed) for seed in seeds]
        sizes = [self.inputs.shape[1], *[config.width] * (config.layers - 1), 2]
        weights = [_glorot(rngs, *shape).to(device) for shape in pairwise(sizes)]
        best, moments = [w.clone() for w in weights], [(torch.zeros_like(w), torch.zeros_like(w)) for w in weights]
        lowest, (waited, epochs) = np.full(len(seeds), np.inf), np.zeros((2, len(seeds)), int)
        active = np.arange(len(seeds))
        view = _View(self, np.flatnonzero(train.any(1) | (validation != 0)), device, training=True)
        taught, checked = (
            shared_tensor(train[view.outputs]).to(device),
            shared_tensor(validation[view.outputs, None]).to(device),
        )
        for epoch in range(1, config.epochs + 2):
            leaves = [layer[active].requires_grad_() for layer in weights]
            first = view.first_layer(leaves[0])
            with torch.no_grad():
                losses = _loss(view.rest(first, leaves), checked).cpu().numpy()
            if not np.isfinite(losses).all():
                raise GraphmodError(f"the GCN diverged: lower gcn.learning_rate (now {config.learning_rate})")
            better = losses < lowest[active]
            for kept, layer in zip(best, weights, strict=True):
                kept[active[better]] = layer[active[better]]
            lowest[active[better]], waited[active] = losses[better], np.where(better, 0, waited[active] + 1)
            going = waited[active] < config.patience
            if epoch > config.epochs or not going.any():
                break
            noise = [rngs[trial] for trial in active]
            first = view.first_layer(leaves[0], noise) if config.input_dropout else first
            gradients = torch.autograd.grad(_loss(view.rest(first, leaves, noise), taught[:, active]).sum(), leaves)
            gradients[0].add_(leaves[0].detach(), alpha=config.weight_decay)
            for layer, gradient, (mean, square) in zip(weights, gradients, moments, strict=True):
                mean[active] = mean[active].lerp(gradient, 0.1)
                square[active] = square[active].lerp(gradient * gradient, 0.001)
                spread = (square[active] / (1 - 0.999**epoch)).sqrt_().add_(1e-8)
                layer[active] -= config.learning_rate / (1 - 0.9**epoch) * mean[active] / spread
            active = active[going]
            epochs[active] = epoch
        return Fit(best, epochs)

    def predict(self, weights: Weights, device: torch.device, nodes: np.ndarray | None = None) -> np.ndarray:
        """P(moving) - P(static) of shape (nodes, trials), for the rising `nodes` or for all."""
        view = _View(self, np.arange(len(self.inputs)) if nodes is None else nodes, device, training=False)
        with torch.no_grad():
            return torch.tanh(view.rest(view.first_layer(weights[0]), weights) / 2).cpu().numpy()


class _View:
    """The part of the graph that some output nodes can see: one rectangular block of A' per layer."""

    def __init__(self, gcn: Gcn, outputs: np.ndarray, device: torch.device, training: bool) -> None:
        self.config, self.outputs = gcn.config, outputs
        backend = pick_backend(self.config.backend, device)
        self.blocks: list[tuple[Operator, Operator | None]] = []
        rows = outputs
        for _ in range(self.config.layers - (0 if self.config.input_dropout else 1)):
            block = gcn.adjacency[rows]
            rows = np.flatnonzero(np.bincount(block.indices, minlength=block.shape[1]))
            block = block[:, rows]
            back = operator(block.T.tocsr(), device, backend) if training else None
            self.blocks.insert(0, (operator(block, device, backend), back))
        self.inputs = torch.empty(
            len(rows), gcn.inputs.shape[1], dtype=fast_dtype(device) if training else None, device=device
        )
        for start in range(0, len(rows), 4096):
            self.inputs[start : start + 4096] = torch.from_numpy(gcn.inputs[rows[start : start + 4096]])

    def first_layer(self, weights: torch.Tensor, noise: Sequence[np.random.Generator] = ()) -> torch.Tensor:
        """A' X W of shape (trials, width, nodes)."""
        weights = weights.to(self.inputs.dtype)
        if noise:
            rate = self.config.input_dropout
            dropped = (_dropout(self.inputs[None], rate, [rng])[0] for rng in noise)
            product = torch.stack([(x @ w).T for x, w in zip(dropped, weights, strict=True)])
        else:
            product = F.linear(weights.mT.flatten(0, 1), self.inputs).unflatten(0, (len(weights), -1))
        return self._spread(product, 0) if self.config.input_dropout else product

    def rest(self, hidden: torch.Tensor, weights: Weights, noise: Sequence[np.random.Generator] = ()) -> torch.Tensor:
        """The log-odds of moving, (output nodes, trials), from the first layer's product."""
        for depth, layer in enumerate(weights[1:], 1 - len(weights)):
            hidden = hidden.relu()
            hidden = _dropout(hidden, self.config.dropout, noise) if noise and self.config.dropout else hidden
            hidden = self._spread(layer.mT.to(hidden.dtype) @ hidden, depth)
        return (hidden[:, 1] - hidden[:, 0]).T.float()

    def _spread(self, hidden: torch.Tensor, depth: int) -> torch.Tensor:
        columns = hidden.flatten(0, 1).T.float().contiguous()
        return _Propagate.apply(columns, *self.blocks[depth]).T.unflatten(0, hidden.shape[:2])


class _Propagate(torch.autograd.Function):
    """A fixed matrix's product, whose gradient is the product with its transpose."""

    @staticmethod
    def forward(context: Any, dense: torch.Tensor, forth: Operator, back: Operator) -> torch.Tensor:
        context.back = back
        return forth(dense)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return context.back(gradients[0].contiguous()), None, None


def _glorot(rngs: Sequence[np.random.Generator], inputs: int, outputs: int) -> torch.Tensor:
    limit = (6 / (inputs + outputs)) ** 0.5
    return torch.from_numpy(np.stack([rng.uniform(-limit, limit, (inputs, outputs)) for rng in rngs])).float()


def _dropout(values: torch.Tensor, rate: float, noise: Sequence[np.random.Generator]) -> torch.Tensor:
    """Dropout with a generator per trial. The rate is rounded to 256ths, since random bytes are cheap."""
    cut, count = min(255, round(rate * 256)), values[0].numel()
    draws = np.stack([rng.bit_generator.random_raw(-(-count // 8)).view(np.uint8)[:count] >= cut for rng in noise])
    keep = torch.from_numpy(draws.view(np.uint8)).to(values.device, values.dtype).view(values.shape)
    return values * keep.mul_(256 / (256 - cut))


def _loss(odds: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Each trial's mean cross-entropy over its labelled nodes."""
    used = labels != 0
    return (F.softplus(-odds * labels) * used).sum(0) / used.sum(0).clamp(min=1)
