"""Dropout for a batch of trials, each with a generator of its own."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch

Noise = Sequence[np.random.Generator]
"""A generator per trial, or none for no dropout."""
_STOCK, _STRETCH = 1 << 18, 1 << 15


@lru_cache(4)
def _stock(rate: float, device: torch.device, dtype: torch.dtype) -> torch.Tensor:
    draws = np.random.default_rng(0).permutation(_STOCK + _STRETCH)
    return torch.from_numpy(draws >= rate * len(draws)).to(device, dtype)


def survivors(shape: Sequence[int], rate: float, noise: Noise, like: torch.Tensor) -> torch.Tensor:
    """Ones and zeros of shape (trials, *shape).

    Drawing every one would take a third as long as the layer itself. So each trial's generator picks stretches
    from a fixed stock of random ones and zeros.
    """
    count = math.prod(shape)
    pieces = max(1, -(-count // _STRETCH))
    starts = np.concatenate([rng.bit_generator.random_raw(pieces) for rng in noise]) % _STOCK
    stretches = _stock(rate, like.device, like.dtype).unfold(0, min(count, _STRETCH), 1)
    chosen = stretches.index_select(0, torch.from_numpy(starts.astype(np.int64)).to(like.device))
    return chosen.view(len(noise), -1)[:, :count].view(len(noise), *shape)


def dropped(values: torch.Tensor, rate: float, noise: Noise) -> torch.Tensor:
    """`values`, of shape (trials or 1, ...), after each trial's dropout."""
    return survivors(values.shape[1:], rate, noise, values).div_(1 - rate) * values if rate and noise else values
