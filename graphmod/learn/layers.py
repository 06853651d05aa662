"""The GCN's layers, for a batch of trials at once."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from graphmod.config import GcnConfig
from graphmod.learn.dropout import Noise, dropped, survivors
from graphmod.learn.propagation import shared_tensor
from graphmod.learn.reach import Block, Reach
from graphmod.store.spilled import HELD_BYTES
from graphmod.threads import slices

Weights = list[torch.Tensor]
"""One (trials, inputs, outputs) tensor per layer."""


class Layers:
    def __init__(
        self, inputs: np.ndarray, reach: Reach, config: GcnConfig, device: torch.device, dtype: torch.dtype
    ) -> None:
        self.reach, self.config, self.dtype = reach, config, dtype
        self._source, self._device = inputs, device
        self._hidden: dict[int, torch.Tensor] = {}

    def logits(self, weights: Weights, trials: np.ndarray, noise: Noise) -> tuple[torch.Tensor, list[torch.Tensor]]:
        """The log-odds of moving, for the rising `trials`.

        First (watched nodes, trials) without dropout. Then, given `noise`, each trial's on its taught nodes.
        """
        reach, weights = self.reach, [*weights[:-1], weights[-1][..., 1:] - weights[-1][..., :1]]
        if len(weights) == 2 and not self.config.input_dropout:
            clean, noisy = _TwoLayers.apply(*weights, self, trials, noise)
        else:
            (first, *rest), rate = weights, self.config.input_dropout
            product = (first.mT.flatten(0, 1).to(self.dtype) @ self.inputs.T).unflatten(0, (len(first), -1))
            with torch.no_grad():
                clean = self._any_depth(product, rest, ())[:, : reach.watched_width]
            if rate and noise:
                product = first.mT.to(self.dtype) @ dropped(self.inputs.T[None], rate, noise)
            noisy = self._any_depth(product, rest, noise) if noise else clean
        taught = [reach.taught[trial](own[:, None])[:, 0] for trial, own in zip(trials, noisy, strict=True) if noise]
        return reach.watched(clean.detach().T), taught

    def _any_depth(self, product: torch.Tensor, rest: Weights, noise: Noise) -> torch.Tensor:
        """From the first layer's (trials, width, nodes) to just before the last propagation, as (trials, nodes)."""
        hidden = product.float()
        steps = [None] * (len(rest) - len(self.reach.earlier)) + list(self.reach.earlier)
        for step, layer in zip(steps, rest, strict=True):
            if step:
                hidden = step(hidden.flatten(0, 1).T).T.unflatten(0, hidden.shape[:2])
            hidden = layer.mT @ dropped(hidden.relu(), self.config.dropout, noise)
        return hidden[:, 0]

    @cached_property
    def inputs(self) -> torch.Tensor:
        inputs = torch.empty(len(self.reach.nodes), self._source.shape[1], dtype=self.dtype, device=self._device)
        for rows in slices(len(inputs), 2048):
            inputs[rows] = self._fetch(rows)
        return inputs

    def block(self, rows: slice) -> torch.Tensor:
        """Some of `inputs`. Training keeps them all, unless a copy in every worker would be too large."""
        size = len(self.reach.nodes) * self._source.shape[1] * self.dtype.itemsize
        fits = size <= HELD_BYTES or self._device.type != "cpu"
        return self.inputs[rows] if self.reach.taught and fits else self._fetch(rows)

    def _fetch(self, rows: slice) -> torch.Tensor:
        return shared_tensor(self._source[self.reach.nodes[rows]]).to(self._device, self.dtype)

    def buffer(self, block: Block, height: int) -> torch.Tensor:
        """Room for a block's hidden layer. Fresh memory every epoch would cost too much; batches only shrink."""
        if block.rows.start not in self._hidden:
            self._hidden[block.rows.start] = torch.empty(
                height, block.rows.stop - block.rows.start, dtype=self.dtype, device=self._device
            )
        return self._hidden[block.rows.start][:height]


class _TwoLayers(torch.autograd.Function):
    """relu(A'X W0) w1 without and with dropout, block by block, each for the trials that see it."""

    @staticmethod
    def forward(
        context: Any, first: torch.Tensor, second: torch.Tensor, layers: Layers, trials: Sequence[int], noise: Noise
    ) -> tuple[torch.Tensor, torch.Tensor]:
        (count, width, _), reach, rate = second.shape, layers.reach, layers.config.dropout
        stacked, mixer = first.mT.flatten(0, 1).to(layers.dtype), second.mT.to(layers.dtype)
        clean, noisy = first.new_empty(count, reach.watched_width), first.new_zeros(count, reach.width if noise else 0)
        kept = []
        for block in reach.blocks:
            idle = int(np.searchsorted(trials, block.first)) if noise else count
            if (skipped := 0 if block.watched else idle) == count:
                continue
            room = layers.buffer(block, (count - skipped) * width) if reach.taught else None
            product = torch.mm(stacked[skipped * width :], layers.block(block.rows).T, out=room)
            hidden = product.relu_().unflatten(0, (-1, width))
            if block.watched:
                clean[:, block.rows] = (mixer @ hidden)[:, 0]
            if idle < count:
                hidden = hidden[idle - skipped :]
                if rate:
                    hidden.mul_(survivors(hidden.shape[1:], rate, noise[idle:], hidden))
                noisy[idle:, block.rows] = (mixer[idle:] @ hidden)[:, 0]
                kept.append((block.rows, idle, hidden))
        context.state = first, second, layers, kept, 1 / (1 - rate)
        return clean, noisy.div_(1 - rate)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None, None, None]:
        """Both gradients follow from one sum: of the inputs for which a hidden unit was on, weighted by the loss's."""
        first, second, layers, kept, boost = context.state
        total = first.new_zeros(first.mT.shape)
        for rows, idle, hidden in kept:
            pull = gradients[1][idle:, None, rows].to(hidden.dtype).expand_as(hidden)
            total[idle:] += torch.ops.aten.threshold_backward(pull, hidden, 0) @ layers.block(rows)
        total *= boost
        return (total * second).mT, (total * first.mT).sum(2, keepdim=True), None, None, None
