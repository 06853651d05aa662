"""From a sensor's values to 8 bits. Thermal and scientific cameras fill a small part of their 16."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

SAMPLES = 16
"""Frames from all over a video that settle its range."""
_TAIL = 0.5
"""The percentage of pixels, at each end, that has no say in a frame's usual range."""
_NOISES_PER_RANGE = 100
"""The range spans at least this many times the noise, so that a blank wall does not turn into static."""
_MOST_CLIPPED = 0.5
"""A stream takes a new range when more than this share of a frame lies outside the old one."""


class _Statistics(NamedTuple):
    least: float
    low: float
    high: float
    most: float
    noise: float

    @classmethod
    def of(cls, pixels: np.ndarray) -> "_Statistics":
        raw = pixels.astype(np.float32)
        finite = np.isfinite(raw)
        raw[~finite] = np.median(raw[finite]) if finite.any() else 0
        smooth = cv2.medianBlur(raw, 3)  # Without hot and dead pixels.
        low, high = np.percentile(smooth, [_TAIL, 100 - _TAIL])
        return cls(smooth.min(), low, high, smooth.max(), 1.5 * np.median(np.abs(raw - smooth)))


@dataclass(frozen=True)
class IntensityRange:
    """The pixel values that become black and white."""

    low: float
    high: float

    @classmethod
    def of(cls, samples: Iterable[np.ndarray]) -> "IntensityRange":
        """A range for frames from all over a video, which a hot pixel or a few black frames do not widen.

        It is the usual frame's range, widened towards the extremes by at most that much again on each side. A small
        object that is hotter still comes out white.
        """
        frames = [_Statistics.of(pixels) for pixels in samples]
        pictures = [frame for frame in frames if frame.most > frame.least]
        if not pictures:
            return cls(float(min(frames).least), float(max(frames).least))
        usual = _Statistics(*np.quantile(pictures, 0.5, axis=0, method="higher"))
        least, most = min(frame.least for frame in pictures), max(frame.most for frame in pictures)
        quiet = _NOISES_PER_RANGE * usual.noise
        room = max(usual.high - usual.low, quiet / 2) or most - least
        low, high = max(least, usual.low - room), min(most, usual.high + room)
        spare = max(0, quiet - (high - low)) / 2
        return cls(float(low - spare), float(high + spare))

    @classmethod
    def around(cls, pixels: np.ndarray) -> "IntensityRange":
        """A range with room to spare, for a stream of which only this frame is known."""
        seen = cls.of([pixels])
        spare = (seen.high - seen.low) / 4 or max(1.0, seen.high)
        return cls(seen.low - spare, seen.high + spare)

    def to_uint8(self, pixels: np.ndarray) -> np.ndarray:
        """Pixels of any type and shape, scaled and clipped to 0-255. uint8 pixels stay as they are, and NaN is 0."""
        if pixels.dtype == np.uint8:
            return np.ascontiguousarray(pixels)
        scaled = (pixels.astype(np.float32) - self.low) * (255 / ((self.high - self.low) or 1))
        return np.nan_to_num(scaled).clip(0, 255).round().astype(np.uint8)


EIGHT_BITS = IntensityRange(0, 255)


class StreamScaler:
    """Scales a stream's frames by the range of its first picture, for as long as that range fits them."""

    def __init__(self) -> None:
        self._range: IntensityRange | None = None

    def to_uint8(self, pixels: np.ndarray) -> np.ndarray:
        if pixels.dtype == np.uint8:
            return np.ascontiguousarray(pixels)
        sample = pixels[::4, ::4]
        if self._range is None or np.mean((sample < self._range.low) | (sample > self._range.high)) > _MOST_CLIPPED:
            if pixels.min() == pixels.max():  # A blank frame says nothing about the range.
                return np.zeros(pixels.shape, np.uint8)
            self._range = IntensityRange.around(pixels)
        return self._range.to_uint8(pixels)
