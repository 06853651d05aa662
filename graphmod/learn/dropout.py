"""Dropout for a batch of trials, each with a random generator of its own."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch

Generators = Sequence[np.random.Generator]
"""A generator per trial, or none for no dropout."""
_POOL = 1 << 18
"""Places in the pool at which a window may start. The pool stays in cache, and two trials seldom draw the same."""
_WINDOW = 1 << 15
"""Values copied from the pool for each random number: one block's hidden layer, at the default width."""


@lru_cache(4)
def _pool(rate: float, device: torch.device, dtype: torch.dtype) -> torch.Tensor:
    """Shuffled ones and zeros, a share `rate` of them zeros."""
    draws = np.random.default_rng(0).permutation(_POOL + _WINDOW)
    return torch.from_numpy(draws >= rate * len(draws)).to(device, dtype)


def keep_mask(shape: Sequence[int], rate: float, rngs: Generators, like: torch.Tensor) -> torch.Tensor:
    """(trials, *shape), of the type and device of `like`: 0 with probability `rate`, and otherwise 1.

    Drawing every value would take a third as long as the layer itself. So each trial's generator picks windows
    from a fixed pool of random ones and zeros.
    """
    count = math.prod(shape)
    starts = np.concatenate([rng.bit_generator.random_raw(max(1, math.ceil(count / _WINDOW))) for rng in rngs]) % _POOL
    windows = _pool(rate, like.device, like.dtype).unfold(0, min(count, _WINDOW), 1)
    chosen = windows.index_select(0, torch.from_numpy(starts.astype(np.int64)).to(like.device))
    return chosen.view(len(rngs), -1)[:, :count].view(len(rngs), *shape)


def dropout(values: torch.Tensor, rate: float, rngs: Generators) -> torch.Tensor:
    """`values`, of shape (trials or 1, ...), after each trial's dropout, scaled to keep their mean."""
    return keep_mask(values.shape[1:], rate, rngs, values).div_(1 - rate) * values if rate and rngs else values
