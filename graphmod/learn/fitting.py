"""Fit the portable model's GCN to the pixels under each node, afresh or from a model that is already trained."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch.nn import functional as F

from graphmod.features.columns import CAMERA_BOUND
from graphmod.graph.build import TrackedNodes
from graphmod.graph.relations import RELATIONS
from graphmod.learn.model import EXAMPLE_ARRAYS, Card, Model, node_logits
from graphmod.learn.propagation import Propagation

_WIDTH, _LAYERS = 64, 2
_WINDOW, _WINDOWS_A_STEP = 400, 6
"""A step sees that many runs of about that many consecutive nodes."""
_NODE_NOISE = 0.2
"""In standard deviations."""
_WINDOW_NOISE, _HIDDEN = (0.2, 1.0), (0.1, 0.4)
"""Noise that a whole window shares, and how often a column is hidden from it: for most columns, and for those that
are bound to the camera. They stand for unlike footage, and no edge averages them out."""
_FITTED = ("hidden", "hidden_bias", "convolution", "convolution_bias", "output", "output_bias")


@dataclass(frozen=True)
class Example:
    """What one video teaches."""

    graph: TrackedNodes
    pixels: np.ndarray
    """(nodes, 2): the moving and static pixels under each node. Both are 0 where it has no label."""
    weight: float = 1.0


@dataclass(frozen=True)
class Effort:
    steps: int
    learning_rate: float
    decay: float
    """Pulls the weights towards where they began."""
    edge_dropout: float = 0.0
    """How often a step goes without each kind of edge."""


AFRESH, FURTHER = Effort(2400, 6e-3, 0.3), Effort(80, 4e-4, 20.0)
"""A fit that goes on from a model is short and gentle, so that a few labels cannot undo what it knew."""


def fit_model(
    examples: Sequence[Example], start: Model, seed: int = 0, effort: Effort = FURTHER, edges: bool = True
) -> Model:
    """`start` with its GCN fitted to the examples. Without `edges` it learns from each node's own vector alone.

    A node's target is its share of moving pixels. Every video weighs as its `weight`, because a few long ones would
    otherwise decide everything, and within a video a node weighs as the root of its area.
    """
    windows = [window for example in examples for window in _windows(example, start)]
    if not windows:
        return start
    rng, noise = np.random.default_rng(seed), torch.Generator().manual_seed(seed)
    shares = np.array([window.share for window in windows])
    camera_bound = torch.tensor([name in CAMERA_BOUND for name in start.card.columns])
    origin = {name: torch.tensor(start.arrays[name]) for name in _FITTED}
    changes = {name: torch.zeros_like(weights, requires_grad=True) for name, weights in origin.items()}
    optimiser = torch.optim.AdamW(changes.values(), effort.learning_rate, weight_decay=effort.decay)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, effort.steps)
    for _ in range(effort.steps):
        batch = [windows[at] for at in rng.choice(len(windows), _WINDOWS_A_STEP, p=shares / shares.sum())]
        scaled = torch.cat([_noisy(window.scaled, camera_bound, noise) for window in batch])
        targets, weights = (
            torch.cat([window.targets for window in batch]),
            torch.cat([window.weights for window in batch]),
        )
        matrices = [_stacked([window.relations[at] for window in batch]) for at in range(len(RELATIONS))]
        gathers: list[Any] = [Propagation(matrix, scaled.device, "torch") for matrix in matrices] if edges else []
        if effort.edge_dropout:
            gathers = [gather if rng.random() > effort.edge_dropout else torch.zeros_like for gather in gathers]
        logits = node_logits({name: origin[name] + changes[name] for name in _FITTED}, scaled, gathers)
        optimiser.zero_grad()
        F.binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum").backward()
        torch.nn.utils.clip_grad_norm_(changes.values(), _WINDOWS_A_STEP)
        optimiser.step()
        schedule.step()
    fitted = {name: (origin[name] + changes[name]).detach().numpy() for name in _FITTED}
    if not edges:
        fitted["convolution"][:, 1:] = 0
    return _with_least_peak(Model(start.card, start.arrays | fitted), start, examples)


def _with_least_peak(model: Model, start: Model, examples: Sequence[Example]) -> Model:
    """A further fit makes a model less sure of everything, and whole videos would then fall short of its least peak.

    So that is lowered by the most that any video's moving nodes lost from their peak, down to half of it.
    """
    least_peak, loss = start.card.least_peak, 0.0
    for example in examples if least_peak else ():
        graph, moving = example.graph, example.pixels[:, 0] > example.pixels[:, 1]
        if moving.any():
            scaled = start.scaled(graph.vectors, graph.columns)
            before, after = (float(one.scores(scaled, graph.relations)[moving].max()) for one in (start, model))
            if before >= least_peak:
                loss = max(loss, before - after)
    return Model(start.card.model_copy(update={"least_peak": max(least_peak - loss, least_peak / 2)}), model.arrays)


def untrained_model(card: Card, examples: Sequence[Example], seed: int = 0) -> Model:
    """Random weights, and the scaling that suits the examples' labelled nodes."""
    rng, columns = np.random.default_rng(seed), len(card.columns)
    own = [list(examples[0].graph.columns).index(name) for name in card.columns]
    labelled = (example.graph.vectors[example.pixels.any(1)][:, own] for example in examples)
    sample = np.nan_to_num(np.concatenate([rng.permutation(vectors)[:_WINDOW] for vectors in labelled]))
    arrays = {
        "mean": sample.mean(0),
        "deviation": np.maximum(sample.std(0), 0.05),
        "hidden": rng.normal(0, columns**-0.5, (columns, _WIDTH)),
        "hidden_bias": np.zeros(_WIDTH),
        "convolution": rng.normal(0, 0.3 * _WIDTH**-0.5, (_LAYERS, 1 + len(RELATIONS), _WIDTH, _WIDTH)),
        "convolution_bias": np.zeros((_LAYERS, _WIDTH)),
        "output": rng.normal(0, 1 / _WIDTH, _WIDTH),
        "output_bias": np.zeros(1),
        **dict.fromkeys(EXAMPLE_ARRAYS, np.empty(0)),
        "examples": np.empty((0, columns)),
    }
    return Model(card, {name: array.astype(np.float32) for name, array in arrays.items()})


@dataclass(frozen=True)
class _Window:
    """Consecutive nodes of one video, with the edges among them."""

    scaled: torch.Tensor
    targets: torch.Tensor
    weights: torch.Tensor
    relations: list[sp.csr_array]
    share: float
    """How often it should be drawn."""


def _windows(example: Example, model: Model) -> list[_Window]:
    graph, areas = example.graph, example.pixels.sum(1)
    if not areas.any():
        return []
    scaled, roots, found = model.scaled(graph.vectors, graph.columns), np.sqrt(areas), []
    targets = example.pixels[:, 0] / np.maximum(areas, 1)
    edges = np.linspace(0, len(areas), 1 + max(1, round(len(areas) / _WINDOW))).astype(int)
    for rows in map(slice, edges[:-1], edges[1:]):
        if total := roots[rows].sum():
            weights = roots[rows] / total * min(1, np.count_nonzero(areas[rows]) / 10)  # A few nodes say little.
            tensors = (torch.tensor(array, dtype=torch.float32) for array in (scaled[rows], targets[rows], weights))
            relations = [_cut(matrix, rows) for matrix in graph.relations]
            found.append(_Window(*tensors, relations, example.weight * total / roots.sum()))  # type: ignore[call-arg,arg-type]
    return found


def _cut(matrix: sp.csr_array, rows: slice) -> sp.csr_array:
    """The edges among some nodes. Each node's remaining ones make up for those that it loses."""
    inside = matrix[rows, rows]
    return sp.csr_array(sp.diags_array(matrix[rows].sum(1) / np.maximum(inside.sum(1), 1e-3)) @ inside)


def _stacked(blocks: Sequence[sp.csr_array]) -> sp.csr_array:
    """`block_diag` of square CSR matrices, in a tenth of its time."""
    nodes, edges = (np.cumsum([0, *sizes]) for sizes in zip(*((b.shape[0], b.nnz) for b in blocks), strict=True))
    indices = np.concatenate([block.indices + first for block, first in zip(blocks, nodes, strict=False)])
    starts = np.concatenate([[0], *(block.indptr[1:] + first for block, first in zip(blocks, edges, strict=False))])
    return sp.csr_array((np.concatenate([block.data for block in blocks]), indices, starts), (nodes[-1],) * 2)


def _noisy(scaled: torch.Tensor, camera_bound: torch.Tensor, noise: torch.Generator) -> torch.Tensor:
    """A window's vectors with noise, and with some columns hidden from all of its nodes."""
    spread, hidden = (torch.where(camera_bound, high, low) for low, high in (_WINDOW_NOISE, _HIDDEN))
    shift, draw = torch.randn(scaled.shape[1], generator=noise), torch.rand(scaled.shape[1], generator=noise)
    jitter = torch.rand(scaled.shape, generator=noise).sub_(0.5).mul_(_NODE_NOISE * 12**0.5)
    return (scaled + jitter + spread * shift) * ((draw > hidden) / (1 - hidden))
