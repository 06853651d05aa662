"""The papers' 853 columns. docs/papers.md lists them."""

from collections.abc import Sequence

import cv2
import numpy as np
from numba import njit

from graphmod.features.lucas_kanade import lucas_kanade
from graphmod.instances import Instance

WIDTH = 853
_FLOW_BINS = 49
"""Bins of the orientation histogram and of the magnitude histogram. These sizes are all the authors'."""
_MAX_FLOW = 30.0
"""The magnitude histogram's upper edge, in pixels a frame."""
_PATTERNS = 59
"""Uniform local binary patterns of 8 neighbours, and one bin for the rest."""
_GREY_BINS = 127
"""Bins of two grey levels each."""
_TEXTURE = 11 + 2 * _FLOW_BINS
"""The first texture column. Before it stand 11 statistics of the flow and its two histograms."""
_INTENSITY = _TEXTURE + 4 * _PATTERNS
"""The first intensity column."""
OCTAGON = (np.abs(np.arange(-3, 4))[:, None] + np.abs(np.arange(-3, 4)) <= 4).astype(np.uint8)
"""MATLAB's `strel('disk', 4)`."""


def _uniform_bins() -> np.ndarray:
    """The bin of each 8-bit pattern: the 58 with at most two transitions in rising order, then all the rest."""
    codes = np.arange(256, dtype=np.uint8)
    uniform = np.bitwise_count(codes ^ ((codes << 1) | (codes >> 7))) <= 2
    return np.where(uniform, np.cumsum(uniform) - 1, _PATTERNS - 1).astype(np.uint8)


_BINS = _uniform_bins()


def paper_features(
    instances: Sequence[Instance], current: np.ndarray, previous: np.ndarray, background: np.ndarray
) -> np.ndarray:
    """float32 (instances, 853) from three uint8 grey images of one size."""
    features = np.zeros((len(instances), WIDTH), np.float32)
    images = current, previous, background, cv2.absdiff(current, background)
    for row, instance in zip(features, instances, strict=True):
        _flow_columns(lucas_kanade(current, previous, instance.box), eroded(instance, current.shape), row[:_TEXTURE])
        for number, image in enumerate(images):
            crop = np.array(image[instance.window])
            _texture_columns(crop, _BINS, row[_TEXTURE + number * _PATTERNS :][:_PATTERNS])
            _intensity_columns(crop, instance.mask, row[_INTENSITY + number * _GREY_BINS :][:_GREY_BINS])
    return features


def eroded(instance: Instance, size: tuple[int, int]) -> np.ndarray:
    """The mask, as uint8 within its box, after MATLAB's `imerode` on a whole frame of `size` (height, width).

    That takes all beyond the frame for foreground, so an object that the frame cuts off keeps its pixels there.
    """
    (left, top, right, bottom), (height, width) = instance.box, instance.mask.shape
    above, before = int(top > 0), int(left > 0)
    margins = above, int(bottom < size[0]), before, int(right < size[1])  # Background, where the frame goes on.
    padded = cv2.copyMakeBorder(instance.mask.view(np.uint8), *margins, cv2.BORDER_CONSTANT, value=0)
    return np.ascontiguousarray(cv2.erode(padded, OCTAGON)[above : above + height, before : before + width])


@njit(cache=True, nogil=True)
def _flow_columns(flow: np.ndarray, core: np.ndarray, out: np.ndarray) -> None:
    count = max(1, int(np.count_nonzero(core)))  # With nothing left after erosion, there is one sample of no flow.
    magnitudes, angles, at = np.zeros(count), np.zeros(count), 0
    for y in range(core.shape[0]):
        for x in range(core.shape[1]):
            if core[y, x]:
                u, v = flow[0, y, x], flow[1, y, x]
                if u != 0 or v != 0:
                    magnitudes[at], angles[at] = np.sqrt(u * u + v * v), np.arctan2(v, u)
                at += 1
    _statistics(magnitudes, out[0:5])
    out[5] = _statistics(angles, out[6:11])
    counts = np.zeros((2, _FLOW_BINS), np.int64)
    for at in range(count):
        counts[0, min(int((angles[at] + np.pi) * (_FLOW_BINS / (2 * np.pi))), _FLOW_BINS - 1)] += 1
        if magnitudes[at] <= _MAX_FLOW:
            counts[1, min(int(magnitudes[at] * (_FLOW_BINS / _MAX_FLOW)), _FLOW_BINS - 1)] += 1
    out[11:] = counts.ravel() / count


@njit(cache=True, nogil=True, fastmath=True)
def _statistics(values: np.ndarray, out: np.ndarray) -> float:
    """Write max, mean, range, standard deviation and mean absolute deviation. Returns the minimum."""
    low, high, mean = values[0], values[0], values.sum() / len(values)
    squares = deviations = 0.0
    for value in values:
        low, high = min(low, value), max(high, value)
        squares += (value - mean) ** 2
        deviations += abs(value - mean)
    out[0], out[1], out[2] = high, mean, high - low
    out[3], out[4] = np.sqrt(squares / max(1, len(values) - 1)), deviations / len(values)
    return low


@njit(inline="always")
def _diagonal(first: np.float32, second: np.float32, corner: np.float32) -> np.bool_:
    """Whether the bilinear sample towards a corner reaches the centre, from differences to the centre."""
    return (first + second) + corner * np.float32(1 + 2**0.5) >= 0


@njit(cache=True, nogil=True)
def _texture_columns(crop: np.ndarray, bins: np.ndarray, out: np.ndarray) -> None:
    """Uniform local binary patterns (8 neighbours, radius 1) of the crop's inner pixels, at unit length."""
    height, width = crop.shape
    if height < 3 or width < 3:
        return
    codes, counts, pixels = np.empty(width - 2, np.uint8), np.zeros((2, 256), np.int32), crop.astype(np.float32)
    for y in range(1, height - 1):
        above, line, below = pixels[y - 1], pixels[y], pixels[y + 1]
        for x in range(width - 2):
            centre = line[x + 1]
            east, north = line[x + 2] - centre, above[x + 1] - centre
            west, south = line[x] - centre, below[x + 1] - centre
            code = (east >= 0) + 4 * (north >= 0) + 16 * (west >= 0) + 64 * (south >= 0)
            code += 2 * _diagonal(east, north, above[x + 2] - centre) + 8 * _diagonal(north, west, above[x] - centre)
            code += 32 * _diagonal(west, south, below[x] - centre) + 128 * _diagonal(south, east, below[x + 2] - centre)
            codes[x] = code
        for x in range(width - 2):
            counts[x & 1, codes[x]] += 1  # Two tallies, so that a run of one code does not wait on itself.
    for code in range(256):
        out[bins[code]] += counts[0, code] + counts[1, code]
    out /= np.sqrt(np.sum(out.astype(np.float64) ** 2))


@njit(cache=True, nogil=True)
def _intensity_columns(crop: np.ndarray, mask: np.ndarray, out: np.ndarray) -> None:
    """Shares of the mask in bins with edges 0, 2, .., 254. The last bin is closed, and 255 falls in none."""
    counts, values, inside = np.zeros((2, 256), np.int32), crop.ravel(), mask.ravel()
    for at in range(len(values)):
        counts[at & 1, values[at]] += inside[at]
    area = counts.sum()
    for level in range(255):
        out[min(level >> 1, _GREY_BINS - 1)] += (counts[0, level] + counts[1, level]) / area
