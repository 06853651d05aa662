"""The GCN's layers, for a batch of trials at once."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from graphmod.config import GcnConfig
from graphmod.learn.dropout import Generators, dropout, keep_mask
from graphmod.learn.propagation import shared_tensor
from graphmod.learn.receptive_field import BLOCK_ROWS, Block, ReceptiveField
from graphmod.store.spilled import HELD_BYTES
from graphmod.threads import slices

Weights = list[torch.Tensor]
"""One (trials, inputs, outputs) tensor per layer."""


class Layers:
    """GraphMOD-Net's Equations 1 and 2 over one receptive field.

    `inputs` is (nodes of the graph, features): A' X, or X itself when there is input dropout.
    """

    def __init__(
        self, inputs: np.ndarray, field: ReceptiveField, config: GcnConfig, device: torch.device, dtype: torch.dtype
    ) -> None:
        self.field, self.config, self.dtype = field, config, dtype
        self._source, self._device = inputs, device
        self._hidden: dict[int, torch.Tensor] = {}

    def logits(self, weights: Weights, trials: np.ndarray, rngs: Generators) -> tuple[torch.Tensor, list[torch.Tensor]]:
        """The logits of moving, for `trials`, which are rising indices into the field's trials.

        Returns:
            Those of the evaluated nodes without dropout, as (nodes, trials). Then, given `rngs`, a vector for each
            trial with those of its training nodes under dropout.
        """
        # A softmax over two classes depends only on their difference, so one output column is enough.
        field, weights = self.field, [*weights[:-1], weights[-1][..., 1:] - weights[-1][..., :1]]
        if len(weights) == 2 and not self.config.input_dropout:
            clean, noisy = _TwoLayers.apply(*weights, self, trials, rngs)
        else:
            (first, *rest), rate = weights, self.config.input_dropout
            product = (first.mT.flatten(0, 1).to(self.dtype) @ self.inputs.T).unflatten(0, (len(first), -1))
            with torch.no_grad():
                clean = self._any_depth(product, rest, ())[:, : field.evaluation_width]
            if rate and rngs:
                product = first.mT.to(self.dtype) @ dropout(self.inputs.T[None], rate, rngs)
            noisy = self._any_depth(product, rest, rngs) if rngs else clean
        training = [field.training[trial](own[:, None])[:, 0] for trial, own in zip(trials, noisy, strict=True) if rngs]
        return field.evaluation(clean.detach().T), training

    def _any_depth(self, product: torch.Tensor, rest: Weights, rngs: Generators) -> torch.Tensor:
        """From the first layer's (trials, width, nodes) to just before the last propagation, as (trials, nodes)."""
        hidden = product.float()
        steps = [None] * (len(rest) - len(self.field.hidden)) + list(self.field.hidden)
        for step, layer in zip(steps, rest, strict=True):
            if step:
                hidden = step(hidden.flatten(0, 1).T).T.unflatten(0, hidden.shape[:2])
            hidden = layer.mT @ dropout(hidden.relu(), self.config.dropout, rngs)
        return hidden[:, 0]

    @cached_property
    def inputs(self) -> torch.Tensor:
        inputs = torch.empty(len(self.field.nodes), self._source.shape[1], dtype=self.dtype, device=self._device)
        for rows in slices(len(inputs), BLOCK_ROWS):
            inputs[rows] = self._fetch(rows)
        return inputs

    def block(self, rows: slice) -> torch.Tensor:
        """The inputs of some of the field's nodes, as (rows, features). Training keeps them all, if they fit."""
        size = len(self.field.nodes) * self._source.shape[1] * self.dtype.itemsize
        fits = size <= HELD_BYTES or self._device.type != "cpu"
        return self.inputs[rows] if self.field.training and fits else self._fetch(rows)

    def _fetch(self, rows: slice) -> torch.Tensor:
        return shared_tensor(self._source[self.field.nodes[rows]]).to(self._device, self.dtype)

    def buffer(self, block: Block, height: int) -> torch.Tensor:
        """Room for a block's hidden layer. Fresh memory every epoch would cost too much; batches only shrink."""
        if block.rows.start not in self._hidden:
            self._hidden[block.rows.start] = torch.empty(
                height, block.rows.stop - block.rows.start, dtype=self.dtype, device=self._device
            )
        return self._hidden[block.rows.start][:height]


class _TwoLayers(torch.autograd.Function):
    """The papers' own depth, fused: relu(A'X W0) w1, without and with dropout, each as (trials, nodes).

    Block by block, the first layers of all trials that need the block are one matrix product, which serves both
    results. The first `idle` trials do not train on a block.
    """

    @staticmethod
    def forward(
        context: Any, first: torch.Tensor, second: torch.Tensor, layers: Layers, trials: Sequence[int], rngs: Generators
    ) -> tuple[torch.Tensor, torch.Tensor]:
        (count, width, _), field, rate = second.shape, layers.field, layers.config.dropout
        stacked, output = first.mT.flatten(0, 1).to(layers.dtype), second.mT.to(layers.dtype)
        clean, noisy = (
            first.new_empty(count, field.evaluation_width),
            first.new_zeros(count, field.width if rngs else 0),
        )
        kept = []
        for block in field.blocks:
            idle = int(np.searchsorted(trials, block.first_trial)) if rngs else count
            if (skipped := 0 if block.evaluated else idle) == count:
                continue
            buffer = layers.buffer(block, (count - skipped) * width) if field.training else None
            product = torch.mm(stacked[skipped * width :], layers.block(block.rows).T, out=buffer)
            hidden = product.relu_().unflatten(0, (-1, width))
            if block.evaluated:
                clean[:, block.rows] = (output @ hidden)[:, 0]
            if idle < count:
                hidden = hidden[idle - skipped :]
                if rate:
                    hidden.mul_(keep_mask(hidden.shape[1:], rate, rngs[idle:], hidden))
                noisy[idle:, block.rows] = (output[idle:] @ hidden)[:, 0]
                kept.append((block.rows, idle, hidden))
        context.state = first, second, layers, kept, 1 / (1 - rate)
        return clean, noisy.div_(1 - rate)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None, None, None]:
        """Both gradients follow from one sum per hidden unit.

        It runs over the nodes at which the unit was active and kept, and adds their inputs times their output's
        gradient. W0's gradient is that sum times w1, and w1's is its dot product with the unit's column of W0.
        """
        first, second, layers, kept, scale = context.state
        total = first.new_zeros(first.mT.shape)
        for rows, idle, hidden in kept:
            upstream = gradients[1][idle:, None, rows].to(hidden.dtype).expand_as(hidden)
            total[idle:] += torch.ops.aten.threshold_backward(upstream, hidden, 0) @ layers.block(rows)
        total *= scale
        return (total * second).mT, (total * first.mT).sum(2, keepdim=True), None, None, None
