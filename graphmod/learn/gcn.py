"""GraphMOD-Net's GCN (Kipf and Welling), trained as many trials at once.

With A' = D^-1/2 (A + I) D^-1/2, a layer maps H to relu(A' H W), and the last to softmax(A' H W). A' X never changes,
so it is computed once and the first layers of all trials are one matrix product. Training touches only the nodes
that a labelled node can see. Each trial has its own weights, dropout, Adam state and early stopping.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest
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
Noise = Sequence[np.random.Generator]
"""A generator per trial, or none for no dropout."""
Block = tuple[Operator, Operator | None]
"""The product with part of A', and with its transpose."""
_ROWS = 2048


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
            source, blocks = shared_tensor(self.inputs), range(0, len(features), 4 * _ROWS)
            halved = self.inputs.nbytes > 2 << 30 and max(self.inputs.max(), -self.inputs.min()) < 1e4
            self.inputs = np.empty(features.shape, np.float16 if halved else np.float32)  # Millions of nodes must fit.
            for rows in (slice(start, start + blocks.step) for start in blocks):
                shared_tensor(self.inputs)[rows] = operator(self.adjacency[rows], source.device)(source)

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
        outputs = np.flatnonzero(train.any(1) | (validation != 0))
        view = _View(self, outputs, device, validation[outputs] != 0)
        taught, checked = (shared_tensor(y).to(device) for y in (train[outputs], validation[validation != 0, None]))
        for epoch in range(1, config.epochs + 2):
            leaves = [layer[active].requires_grad_() for layer in weights]
            clean, noisy = view.odds(leaves, [rngs[trial] for trial in active])
            losses = _loss(clean, checked).cpu().numpy()
            if not np.isfinite(losses).all():
                raise GraphmodError(f"the GCN diverged: lower gcn.learning_rate (now {config.learning_rate})")
            better = losses < lowest[active]
            for kept, layer in zip(best, weights, strict=True):
                kept[active[better]] = layer[active[better]]
            lowest[active[better]], waited[active] = losses[better], np.where(better, 0, waited[active] + 1)
            going = waited[active] < config.patience
            if epoch > config.epochs or not going.any():
                break
            gradients = torch.autograd.grad(_loss(noisy, taught[:, active]).sum(), leaves)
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
        view = _View(self, np.arange(len(self.inputs)) if nodes is None else nodes, device)
        with torch.no_grad():
            return torch.tanh(view.odds(weights, ())[0] / 2).cpu().numpy()


class _View:
    """The part of the graph that some output nodes can see: one rectangular block of A' per layer."""

    def __init__(self, gcn: Gcn, outputs: np.ndarray, device: torch.device, watched: np.ndarray | None = None) -> None:
        """A view for training has `watched`: which of the outputs the pass without dropout is wanted for."""
        self.config, training = gcn.config, watched is not None
        backend, rows, matrices = pick_backend(self.config.backend, device), outputs, []
        for _ in range(self.config.layers - (0 if self.config.input_dropout else 1)):
            block = gcn.adjacency[rows]
            rows = np.flatnonzero(np.bincount(block.indices, minlength=block.shape[1]))
            matrices.append(block[:, rows])
        last, *earlier = matrices or [sp.eye_array(len(rows), dtype=np.float32, format="csr")]

        def both_ways(matrix: sp.csr_array) -> Block:
            return operator(matrix, device, backend), operator(matrix.T.tocsr(), device, backend) if training else None

        self._noisy = self._clean = [*map(both_ways, earlier[::-1]), both_ways(last)]
        if training:
            self._clean = [*self._noisy[:-1], both_ways(last[watched])]
        dtype = fast_dtype(device) if training else torch.float32
        self.inputs = []
        for part in np.split(rows, range(_ROWS, len(rows), _ROWS)):
            unbroken = len(part) and part[-1] - part[0] == len(part) - 1  # Then a slice spares a copy.
            self.inputs.append(
                shared_tensor(gcn.inputs[slice(part[0], part[-1] + 1) if unbroken else part]).to(device, dtype)
            )
        self._kept: list[torch.Tensor] = []

    def odds(self, weights: Weights, noise: Noise) -> tuple[torch.Tensor, torch.Tensor]:
        """The log-odds of moving, (output nodes, trials): without dropout or gradient, and with both given `noise`."""
        config, (first, *rest) = self.config, [*weights[:-1], weights[-1][..., 1:] - weights[-1][..., :1]]
        if rest and not config.input_dropout:
            pair, rest = _FirstTwo.apply(first, rest[0], self, noise), rest[1:]
        else:
            inputs = torch.cat(self.inputs).T[None]
            pair = (first.mT.to(inputs.dtype) @ _dropout(inputs, config.input_dropout, some) for some in ((), noise))
        clean, noisy = pair
        with torch.no_grad():
            clean = self._finish(clean.detach(), self._clean, rest, ())
        return clean, self._finish(noisy, self._noisy, rest, noise) if noise else clean

    def _finish(self, product: torch.Tensor, blocks: list[Block], weights: Weights, noise: Noise) -> torch.Tensor:
        """From H W of one layer, as (trials, width, nodes), through the layers that remain."""
        hidden = product.float()
        for block, layer in zip_longest(blocks, weights):
            columns = _Propagate.apply(hidden.flatten(0, 1).T.contiguous(), *block)
            hidden = columns.T.unflatten(0, hidden.shape[:2])
            if layer is not None:
                hidden = layer.mT @ _dropout(hidden.relu(), self.config.dropout, noise)
        return hidden[:, 0].T

    def kept(self, height: int) -> list[torch.Tensor]:
        """A (height, nodes) buffer for each block of inputs. Fresh memory every epoch would cost too much."""
        self._kept = self._kept or [block.new_empty(height, len(block)) for block in self.inputs]
        return [buffer[:height] for buffer in self._kept]


class _FirstTwo(torch.autograd.Function):
    """relu(A'X W0) W1 without and with dropout, a block of nodes at a time so that the hidden layer stays in cache."""

    @staticmethod
    def forward(
        context: Any, first: torch.Tensor, second: torch.Tensor, view: _View, noise: Noise
    ) -> tuple[torch.Tensor, torch.Tensor]:
        trials, width, outputs = second.shape
        dtype, rate = view.inputs[0].dtype, view.config.dropout if noise else 0
        stacked, mixer = first.mT.flatten(0, 1).to(dtype), torch.block_diag(*second.mT).to(dtype)
        kept, clean, noisy = view.kept(trials * width), [], []
        for block, hidden in zip(view.inputs, kept, strict=True):
            clean.append(mixer @ torch.mm(stacked, block.T, out=hidden).relu_())
            if rate:
                hidden.mul_(_survivors((width, len(block)), rate, noise, hidden).view_as(hidden))
            noisy.append(mixer @ hidden if rate else clean[-1])
        context.state = view.inputs, kept, mixer, _boost(rate), second.shape
        shape = trials, outputs, sum(map(len, view.inputs))
        return torch.cat(clean, 1).float().view(shape), torch.cat(noisy, 1).float().view(shape) * _boost(rate)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None, None]:
        inputs, kept, mixer, boost, (trials, width, outputs) = context.state
        parts = (gradients[1] * boost).flatten(0, 1).to(mixer.dtype).split(_ROWS, 1)
        first = torch.zeros(trials * width, inputs[0].shape[1], device=mixer.device)
        second = torch.zeros(mixer.shape, device=mixer.device)
        for block, hidden, part in zip(inputs, kept, parts, strict=True):
            part = part.contiguous()
            second += part @ hidden.T
            first += torch.ops.aten.threshold_backward(mixer.T @ part, hidden, 0) @ block
        own = second.view(trials, outputs, trials, width).diagonal(dim1=0, dim2=2).permute(2, 1, 0)
        return first.view(trials, width, -1).mT, own, None, None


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


def _cut(rate: float) -> int:
    """A dropout rate in 256ths, since random bytes are cheap."""
    return min(255, round(rate * 256))


def _boost(rate: float) -> float:
    return 256 / (256 - _cut(rate))


def _survivors(shape: Sequence[int], rate: float, noise: Noise, like: torch.Tensor) -> torch.Tensor:
    """Ones and zeros of shape (trials, *shape), each trial's from its own generator."""
    count = math.prod(shape)
    draws = np.stack([rng.bit_generator.random_raw(-(-count // 8)).view(np.uint8)[:count] for rng in noise])
    return torch.from_numpy((draws >= _cut(rate)).view(np.uint8)).to(like.device, like.dtype).view(-1, *shape)


def _dropout(values: torch.Tensor, rate: float, noise: Noise) -> torch.Tensor:
    return _survivors(values.shape[1:], rate, noise, values).mul_(_boost(rate)) * values if rate and noise else values


def _loss(odds: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Each trial's mean cross-entropy over its labelled nodes."""
    node, trial = labels.expand_as(odds).nonzero(as_tuple=True)
    losses = F.softplus(-odds[node, trial] * labels.expand_as(odds)[node, trial])
    counts = torch.bincount(trial, minlength=odds.shape[1]).clamp(min=1)
    return odds.new_zeros(odds.shape[1]).index_add(0, trial, losses) / counts
