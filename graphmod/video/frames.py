"""Sources of frames. Every frame is upright uint8 RGB of shape (height, width, 3), and frames stream."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from graphmod.video.images import check_sequence, check_size, file_number, read_image

Size = tuple[int, int]
"""Height and width in pixels."""


def conform(pixels: np.ndarray, size: Size | None) -> np.ndarray:
    """A uint8 grey or RGB image as an RGB frame of `size`."""
    if size and size != pixels.shape[:2]:
        pixels = cv2.resize(pixels, size[::-1], interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels


@dataclass(frozen=True)
class Levels:
    """Maps pixels of any type to uint8. Sensors often fill a small part of their 16 bits."""

    low: float
    high: float

    @classmethod
    def of(cls, samples: Sequence[np.ndarray]) -> "Levels":
        return cls(min(float(np.nanmin(one)) for one in samples), max(float(np.nanmax(one)) for one in samples))

    @classmethod
    def around(cls, pixels: np.ndarray) -> "Levels":
        """Levels with room to spare, for a stream of which only the first frame is known."""
        seen = cls.of([pixels])
        spare = (seen.high - seen.low) / 4 or max(1.0, seen.high)
        return cls(seen.low - spare, seen.high + spare)

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        if pixels.dtype == np.uint8:
            return np.ascontiguousarray(pixels)
        scaled = (pixels.astype(np.float32) - self.low) * (255 / ((self.high - self.low) or 1))
        return np.nan_to_num(scaled).clip(0, 255).round().astype(np.uint8)


@dataclass(frozen=True)
class Timeline:
    """What one pass over a source finds out. It lets `Frames.read` start anywhere."""

    count: int
    size: Size
    stamps: Sequence[int] | np.ndarray = ()
    """Each frame's presentation stamp, where a video file has rising ones."""
    tick: float = 0.0
    """Seconds per unit of `stamps`, or per frame if there are none. 0 if the source does not say."""

    def times(self, rate: float = 25.0) -> np.ndarray:
        """Seconds from the first frame to each frame, and last to the end. `rate` serves where nothing is known."""
        if len(self.stamps) < 2:
            return np.arange(self.count + 1) * (self.tick or 1 / rate)
        starts = np.subtract(self.stamps, self.stamps[0]) * self.tick
        return np.append(starts, 2 * starts[-1] - starts[-2])

    @property
    def rate(self) -> float:
        """Mean frames a second."""
        return self.count / self.times()[-1]


class Frames(Protocol):
    def sources(self) -> list[object]:
        """The files or values that decide the pixels, for fingerprints."""

    def number(self, index: int) -> int:
        """The number by which truth files refer to the frame at `index` (counted from 0)."""

    def scan(self) -> Timeline:
        """Count the frames. A video file is decoded, because its header's count is only an estimate."""

    def read(self, timeline: Timeline, indices: Sequence[int], size: Size | None = None) -> Iterator[np.ndarray]:
        """The frames at rising `indices`, resized to `size` if that is given."""


@dataclass(frozen=True)
class ImageFrames:
    """Image files, one per frame."""

    folder: Path
    names: tuple[str, ...]

    def sources(self) -> list[object]:
        return [self.folder / name for name in self.names]

    def number(self, index: int) -> int:
        number = file_number(Path(self.names[index]))
        return index + 1 if number is None else number

    def scan(self) -> Timeline:
        check_sequence(self.folder, self.names)
        height, width = read_image(self.folder / self.names[0]).shape[:2]
        return Timeline(len(self.names), (height, width))

    def read(self, timeline: Timeline, indices: Sequence[int], size: Size | None = None) -> Iterator[np.ndarray]:
        for index in indices:
            path = self.folder / self.names[index]
            pixels = read_image(path)
            check_size(path, pixels.shape, timeline.size)
            yield conform(pixels if pixels.dtype == np.uint8 else self._levels(pixels), size)

    @cached_property
    def _levels(self) -> Levels:
        return Levels.of([read_image(self.folder / name) for name in self.names[:: max(1, len(self.names) // 8)]])
