"""Fit a portable model's network to the pixels under each node."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional as F

_MEMBERS, _WIDTH, _STEPS, _BATCH = 8, 32, 1500, 256
_NOISE, _DROPPED, _DECAY = 0.3, 0.2, 0.1
_GENERATED_SHARE = 0.3


@dataclass(frozen=True)
class LabelledNodes:
    """What one video teaches."""

    vectors: np.ndarray
    pixels: np.ndarray
    """(nodes, 2): the moving and static pixels under each node."""
    generated: bool = False


def fit_network(lessons: Sequence[LabelledNodes], seed: int = 0) -> dict[str, np.ndarray]:
    """The arrays of a `Model` without examples: several small networks, merged by averaging their log-odds.

    A node's target is its share of moving pixels. Every real video weighs the same, because a few long ones would
    otherwise decide everything, and within a video a node weighs as the root of its area.
    """
    generated = sum(lesson.generated for lesson in lessons)
    shares = {
        True: _GENERATED_SHARE / max(1, generated),
        False: (1 - _GENERATED_SHARE) / max(1, len(lessons) - generated),
    }
    roots = [np.sqrt(lesson.pixels.sum(1)) for lesson in lessons]
    weights = np.concatenate(
        [root * shares[one.generated] / root.sum() for one, root in zip(lessons, roots, strict=True)]
    )
    vectors, pixels = np.concatenate([one.vectors for one in lessons]), np.concatenate([one.pixels for one in lessons])
    draws = np.random.default_rng(seed).choice(len(weights), (_STEPS, _BATCH), p=weights / weights.sum())
    sample = vectors[draws[:100].ravel()]
    mean, deviation = sample.mean(0), np.maximum(sample.std(0), 0.05)
    inputs = torch.from_numpy(np.clip((vectors - mean) / deviation, -4, 4))
    targets = torch.from_numpy(pixels[:, 0] / np.maximum(pixels.sum(1), 1)).float()

    rng, columns = torch.Generator().manual_seed(seed), vectors.shape[1]
    hidden = torch.randn(columns, _MEMBERS * _WIDTH, generator=rng) / columns**0.5
    output = torch.randn(_MEMBERS, _WIDTH, generator=rng) / _WIDTH
    parameters = [p.requires_grad_() for p in (hidden, torch.zeros(_MEMBERS * _WIDTH), output, torch.zeros(_MEMBERS))]
    optimiser = torch.optim.AdamW(parameters, 5e-3, weight_decay=_DECAY)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, _STEPS)
    for rows in draws:
        kept = torch.rand(_BATCH, columns, generator=rng) > _DROPPED
        noisy = (inputs[rows] + _NOISE * torch.randn(_BATCH, columns, generator=rng)) * kept / (1 - _DROPPED)
        logits = ((noisy @ hidden + parameters[1]).relu().view(_BATCH, _MEMBERS, _WIDTH) * output).sum(2) + parameters[
            3
        ]
        optimiser.zero_grad()
        F.binary_cross_entropy_with_logits(logits, targets[rows, None].expand_as(logits)).backward()
        optimiser.step()
        schedule.step()
    first, first_bias, second, second_bias = (parameter.detach().numpy() for parameter in parameters)
    return {
        "mean": mean,
        "deviation": deviation,
        "hidden": first,
        "hidden_bias": first_bias,
        "output": second.ravel() / _MEMBERS,
        "output_bias": second_bias.mean(keepdims=True),
        "examples": np.empty((0, columns), np.float32),
        "example_labels": np.empty(0, np.float32),
    }
