"""Sources of frames. Every frame is upright uint8 RGB of shape (height, width, 3), and frames stream."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import cv2
import numpy as np

from graphmod.video.timeline import Size, Timeline

__all__ = ["READER", "Frames", "Size", "Timeline", "as_rgb", "frame_number", "spaced"]

READER = 3
"""Part of every cache key. Raise it when the same files come to give other frames, times or truth."""


class Frames(Protocol):
    """A source that can be read more than once and from any frame: a file, a folder of images or an array."""

    def sources(self) -> list[object]:
        """The files or values that decide the pixels, for fingerprints."""

    def number(self, index: int) -> int:
        """The number by which truth files refer to the frame that is stored at `index` (counted from 0)."""

    def scan(self) -> Timeline:
        """Count and check the frames. A video file is decoded, because its header's count is only an estimate."""

    def read(self, timeline: Timeline, indices: Sequence[int], size: Size | None = None) -> Iterator[np.ndarray]:
        """The frames at rising `indices`, resized to `size` if that is given. For damage, see `Timeline.stand_ins`."""


def as_rgb(pixels: np.ndarray, size: Size | None) -> np.ndarray:
    """A uint8 grey or RGB image as an RGB frame of `size`."""
    if size and size != pixels.shape[:2]:
        pixels = cv2.resize(pixels, size[::-1], interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels


def frame_number(frames: Frames, timeline: Timeline, index: int) -> int:
    """The number by which truth and instance files refer to the frame at `index`."""
    return frames.number(int(timeline.order[index]) if len(timeline.order) else index)


def spaced(indices: Sequence[int], most: int) -> list[int]:
    """At most `most` of the `indices`, evenly spaced from the first to the last."""
    return [indices[at] for at in np.unique(np.linspace(0, len(indices) - 1, most).round().astype(int))]
