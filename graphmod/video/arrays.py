"""Frames that a Python caller hands over."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from graphmod.errors import InputError
from graphmod.video.black import with_black_start
from graphmod.video.frames import as_rgb, spaced
from graphmod.video.images import check_pixels, check_size
from graphmod.video.intensity import EIGHT_BITS, SAMPLES, IntensityRange
from graphmod.video.timeline import Size, Timeline


def as_frame(given: ArrayLike, number: int, size: Size | None = None) -> np.ndarray:
    """A caller's grey, RGB or RGBA image as a (height, width) or (height, width, 3) array of the same type.

    `number` names the frame in errors, and `size` is the height and width that it must have.
    """
    pixels, where = np.asarray(given), f"frame {number}"
    if pixels.ndim == 3 and pixels.shape[2] in (1, 3, 4):
        pixels = pixels[..., 0] if pixels.shape[2] == 1 else pixels[..., :3]
    elif pixels.ndim != 2:
        raise InputError(f"{where}: has shape {pixels.shape}; expected (height, width) or (height, width, 3)")
    if not pixels.size:
        raise InputError(f"{where}: has no pixels")
    check_pixels(where, *pixels.shape[:2])
    check_size(where, pixels.shape, size or pixels.shape)
    return pixels


@dataclass(frozen=True)
class ArrayFrames:
    """Frames in memory, by index. A stream holds only those near its head."""

    frames: Sequence[np.ndarray] | Mapping[int, np.ndarray]

    def sources(self) -> list[object]:
        return [np.asarray(self.frames[index]) for index in range(len(self.frames))]

    def number(self, index: int) -> int:
        return index + 1

    def scan(self) -> Timeline:
        timeline = Timeline(len(self.frames), as_frame(self.frames[0], 1).shape[:2])
        samples = [as_frame(self.frames[at], at + 1, timeline.size) for at in spaced(range(timeline.count), SAMPLES)]
        if any(sample.dtype != np.uint8 for sample in samples):
            timeline = replace(timeline, intensities=IntensityRange.of(samples))
        return with_black_start(self, timeline)

    def read(self, timeline: Timeline, indices: Sequence[int], size: Size | None = None) -> Iterator[np.ndarray]:
        for index in timeline.stand_ins(indices):
            pixels = as_frame(self.frames[index], index + 1, timeline.size)
            yield as_rgb((timeline.intensities or EIGHT_BITS).to_uint8(pixels), size)
