"""The GCN's layers, for a batch of trials at once."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from graphmod.config import GcnConfig
from graphmod.learn.dropout import Noise, dropped, survivors
from graphmod.learn.field import Block, Field
from graphmod.learn.propagation import shared_tensor
from graphmod.runner import spans

Weights = list[torch.Tensor]
"""One (trials, inputs, outputs) tensor per layer."""


class Layers:
    def __init__(
        self, inputs: np.ndarray, field: Field, config: GcnConfig, device: torch.device, dtype: torch.dtype
    ) -> None:
        self.field, self.config, self.dtype = field, config, dtype
        self._source, self._device = inputs, device
        self._hidden: dict[int, torch.Tensor] = {}

    def odds(self, weights: Weights, trials: np.ndarray, noise: Noise) -> tuple[torch.Tensor, list[torch.Tensor]]:
        """The log-odds of moving, for the field's rising `trials`.

        First (watched nodes, trials) without dropout. Then, given `noise`, each trial's on its taught nodes.
        """
        field, weights = self.field, [*weights[:-1], weights[-1][..., 1:] - weights[-1][..., :1]]
        if len(weights) == 2 and not self.config.input_dropout:
            clean, noisy = _TwoLayers.apply(*weights, self, trials, noise)
        else:
            with torch.no_grad():
                clean = self._any_depth(weights, ())[:, : field.watched_width]
            noisy = self._any_depth(weights, noise) if noise else clean
        taught = [field.taught[trial](own[:, None])[:, 0] for trial, own in zip(trials, noisy, strict=True) if noise]
        return field.watched(clean.detach().T), taught

    def _any_depth(self, weights: Weights, noise: Noise) -> torch.Tensor:
        """Everything but the last propagation, as (trials, nodes)."""
        config, (first, *rest) = self.config, weights
        hidden = (first.mT.to(self.dtype) @ dropped(self.inputs.T[None], config.input_dropout, noise)).float()
        steps = [None] * (len(rest) - len(self.field.earlier)) + list(self.field.earlier)
        for step, layer in zip(steps, rest, strict=True):
            if step:
                hidden = step(hidden.flatten(0, 1).T).T.unflatten(0, hidden.shape[:2])
            hidden = layer.mT @ dropped(hidden.relu(), config.dropout, noise)
        return hidden[:, 0]

    @cached_property
    def inputs(self) -> torch.Tensor:
        inputs = torch.empty(len(self.field.nodes), self._source.shape[1], dtype=self.dtype, device=self._device)
        for rows in spans(len(inputs), 2048):
            inputs[rows] = self.fetch(rows)
        return inputs

    def fetch(self, rows: slice) -> torch.Tensor:
        """Some of `inputs`, without holding the rest."""
        return shared_tensor(self._source[self.field.nodes[rows]]).to(self._device, self.dtype)

    def buffer(self, block: Block, height: int) -> torch.Tensor:
        """Room for a block's hidden layer. Fresh memory every epoch would cost too much; batches only shrink."""
        if block.rows.start not in self._hidden:
            self._hidden[block.rows.start] = self.inputs.new_empty(height, block.rows.stop - block.rows.start)
        return self._hidden[block.rows.start][:height]


class _TwoLayers(torch.autograd.Function):
    """relu(A'X W0) w1 without and with dropout, block by block, each for the trials that see it."""

    @staticmethod
    def forward(
        context: Any, first: torch.Tensor, second: torch.Tensor, layers: Layers, trials: Sequence[int], noise: Noise
    ) -> tuple[torch.Tensor, torch.Tensor]:
        (count, width, _), field, rate = second.shape, layers.field, layers.config.dropout
        stacked, mixer = first.mT.flatten(0, 1).to(layers.dtype), second.mT.to(layers.dtype)
        clean, noisy = first.new_empty(count, field.watched_width), first.new_zeros(count, field.width if noise else 0)
        kept = []
        for block in field.blocks:
            idle = int(np.searchsorted(trials, block.first)) if noise else count
            if (skipped := 0 if block.watched else idle) == count:
                continue
            inputs = layers.inputs[block.rows] if field.taught else layers.fetch(block.rows)
            room = layers.buffer(block, (count - skipped) * width) if field.taught else None
            hidden = torch.mm(stacked[skipped * width :], inputs.T, out=room).relu_().unflatten(0, (-1, width))
            if block.watched:
                clean[:, block.rows] = (mixer @ hidden)[:, 0]
            if idle < count:
                hidden = hidden[idle - skipped :]
                if rate:
                    hidden.mul_(survivors(hidden.shape[1:], rate, noise[idle:], hidden))
                noisy[idle:, block.rows] = (mixer[idle:] @ hidden)[:, 0]
                kept.append((block.rows, idle, inputs, hidden))
        context.state = first, second, kept, 1 / (1 - rate)
        return clean, noisy.div_(1 - rate)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None, None, None]:
        """Both gradients follow from one sum: of the inputs for which a hidden unit was on, weighted by the loss's."""
        first, second, kept, boost = context.state
        total = first.new_zeros(first.mT.shape)
        for rows, idle, inputs, hidden in kept:
            pull = gradients[1][idle:, None, rows].to(hidden.dtype).expand_as(hidden)
            total[idle:] += torch.ops.aten.threshold_backward(pull, hidden, 0) @ inputs
        total *= boost
        return (total * second).mT, (total * first.mT).sum(2, keepdim=True), None, None, None
