"""The papers' background: the exact median of all frames, in memory that does not grow with their number."""

from collections.abc import Callable, Iterable

import numpy as np
from numba import njit


def temporal_median(frames: Callable[[], Iterable[np.ndarray]], size: tuple[int, int]) -> np.ndarray:
    """The per-pixel median of uint8 grey frames, halves rounded up as in MATLAB.

    `frames()` is called twice: one pass finds the median's high four bits, and the next its low four.
    """
    pixels = size[0] * size[1]
    counts, total = np.zeros((pixels, 16), np.int32), 0
    for frame in frames():
        _count_high(frame.ravel(), counts)
        total += 1
    high, rank = _locate(counts, np.full(pixels, (total - 1) // 2))
    counts[:], above = 0, np.full(pixels, 255, np.uint8)
    for frame in frames():
        _count_low(frame.ravel(), high, counts, above)
    lower = 16 * high + _locate(counts, rank)[0]
    low, _ = _locate(counts, rank + (total + 1) % 2)
    upper = np.where(low < 16, 16 * high + low, above)
    return ((lower + upper + 1) // 2).astype(np.uint8).reshape(size)


@njit(cache=True, nogil=True)
def _count_high(frame: np.ndarray, counts: np.ndarray) -> None:
    for pixel, value in enumerate(frame):
        counts[pixel, value >> 4] += 1


@njit(cache=True, nogil=True)
def _count_low(frame: np.ndarray, high: np.ndarray, counts: np.ndarray, above: np.ndarray) -> None:
    for pixel, value in enumerate(frame):
        if value >> 4 == high[pixel]:
            counts[pixel, value & 15] += 1
        elif value >> 4 > high[pixel]:
            above[pixel] = min(above[pixel], value)


@njit(cache=True, nogil=True)
def _locate(counts: np.ndarray, rank: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bin that holds each pixel's value of this rank (16 if none does), and the rank within that bin."""
    bins, left = np.zeros(len(rank), np.int64), rank.copy()
    for pixel in range(len(rank)):
        while bins[pixel] < 16 and left[pixel] >= counts[pixel, bins[pixel]]:
            left[pixel] -= counts[pixel, bins[pixel]]
            bins[pixel] += 1
    return bins, left
