"""Sources of frames. Every frame is upright uint8 RGB of shape (height, width, 3), and frames stream."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from graphmod.errors import InputError
from graphmod.threads import in_threads
from graphmod.video.images import check_sequence, check_size, file_number, read_image, verified_size

READER = 2
"""Part of every cache key. Raise it when the same files come to give other frames, times or truth."""
Size = tuple[int, int]
"""Height and width in pixels."""


def as_rgb(pixels: np.ndarray, size: Size | None) -> np.ndarray:
    """A uint8 grey or RGB image as an RGB frame of `size`."""
    if size and size != pixels.shape[:2]:
        pixels = cv2.resize(pixels, size[::-1], interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels


@dataclass(frozen=True)
class IntensityRange:
    """The pixel values that become black and white. Sensors often fill a small part of their 16 bits."""

    low: float
    high: float

    @classmethod
    def of(cls, samples: Sequence[np.ndarray]) -> "IntensityRange":
        """The range of some frames from all over a video."""
        return cls(min(float(np.nanmin(one)) for one in samples), max(float(np.nanmax(one)) for one in samples))

    @classmethod
    def around(cls, pixels: np.ndarray) -> "IntensityRange":
        """A range with room to spare, for a stream of which only the first frame is known."""
        seen = cls.of([pixels])
        spare = (seen.high - seen.low) / 4 or max(1.0, seen.high)
        return cls(seen.low - spare, seen.high + spare)

    def to_uint8(self, pixels: np.ndarray) -> np.ndarray:
        """Pixels of any type and shape, scaled and clipped to 0-255. uint8 pixels stay as they are, and NaN is 0."""
        if pixels.dtype == np.uint8:
            return np.ascontiguousarray(pixels)
        scaled = (pixels.astype(np.float32) - self.low) * (255 / ((self.high - self.low) or 1))
        return np.nan_to_num(scaled).clip(0, 255).round().astype(np.uint8)

    __call__ = to_uint8


Levels, conform = IntensityRange, as_rgb


class Damage(NamedTuple):
    """The frames from `start` up to `stop`, counted from 0, could not be read."""

    start: int
    stop: int
    message: str
    """One line that names the file and the cause."""


@dataclass(frozen=True)
class Timeline:
    """How many frames a source has, and when each was taken. With it, `Frames.read` can start anywhere."""

    count: int
    size: Size
    stamps: Sequence[int] | np.ndarray = ()
    """Each frame's presentation timestamp, where a video file has rising ones."""
    tick: float = 0.0
    """Seconds per unit of `stamps`, or per frame if there are none. 0 if the source does not say."""
    damage: Sequence[Damage] = ()
    """Damaged frames keep their places, so that no other frame shifts against its truth or its time."""

    @cached_property
    def damaged(self) -> np.ndarray:
        """bool (count,): the frames that have no picture of their own."""
        damaged = np.zeros(self.count, bool)
        for stretch in self.damage:
            damaged[stretch.start : stretch.stop] = True
        return damaged

    def sound(self, indices: Sequence[int]) -> list[int]:
        """The undamaged frames among `indices`, or those that stand in for them if there is none."""
        return [index for index in indices if not self.damaged[index]] or sorted(set(self.stand_ins(indices)))

    def stand_ins(self, indices: Sequence[int]) -> Sequence[int]:
        """For each index, the frame whose picture is shown: itself, or if it is damaged the nearest sound one."""
        if not self.damage:
            return indices
        sound = np.flatnonzero(~self.damaged)
        return sound[np.searchsorted((sound[:-1] + sound[1:]) / 2, indices)].tolist()

    def damage_report(self, name: str) -> dict[str, str]:
        """A line for each damaged stretch of the video `name`, as the failures of an `IncompleteError`."""
        return {f"{name}, frame {stretch.start + 1}": stretch.message for stretch in self.damage}

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The timeline in the form in which it is cached."""
        facts = json.dumps([self.count, self.size, self.tick, self.damage]).encode()
        return {"facts": np.frombuffer(facts, np.uint8), "stamps": np.array(self.stamps, np.int64)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Timeline":
        count, size, tick, damage = json.loads(arrays["facts"].tobytes())
        return cls(count, tuple(size), arrays["stamps"], tick, tuple(Damage(*one) for one in damage))

    def times(self, rate: float = 25.0) -> np.ndarray:
        """float (count + 1,): the second at which each frame starts, counted from the first, and last the end.

        `rate`, in frames a second, serves for a source that has no times of its own.
        """
        if len(self.stamps) < 2:
            return np.arange(self.count + 1) * (self.tick or 1 / rate)
        starts = np.subtract(self.stamps, self.stamps[0]) * self.tick
        return np.append(starts, 2 * starts[-1] - starts[-2])

    @property
    def rate(self) -> float:
        """Mean frames a second."""
        return self.count / self.times()[-1]


class Frames(Protocol):
    """A source that can be read more than once and from any frame: a file, a folder of images or an array."""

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
        found = in_threads(_size_or_error, [self.folder / name for name in self.names])
        sizes = Counter(size for size in found if not isinstance(size, InputError))
        if not sizes:
            raise InputError(str(found[0]))
        usual, damage = max(sizes, key=sizes.__getitem__), []
        for index, size in enumerate(found):
            try:
                if isinstance(size, InputError):
                    raise size
                check_size(self.folder / self.names[index], size, usual)
            except InputError as error:
                damage.append(Damage(index, index + 1, str(error)))
        return Timeline(len(self.names), usual, damage=tuple(damage))

    def read(self, timeline: Timeline, indices: Sequence[int], size: Size | None = None) -> Iterator[np.ndarray]:
        for index in timeline.stand_ins(indices):
            path = self.folder / self.names[index]
            pixels = read_image(path)
            check_size(path, pixels.shape, timeline.size)
            yield as_rgb(pixels if pixels.dtype == np.uint8 else self._range.to_uint8(pixels), size)

    @cached_property
    def _range(self) -> IntensityRange:
        paths = (self.folder / name for name in self.names[:: max(1, len(self.names) // 8)])
        return IntensityRange.of(
            [read_image(path) for path in paths if not isinstance(_size_or_error(path), InputError)]
        )


def _size_or_error(path: Path) -> Size | InputError:
    try:
        return verified_size(path)
    except InputError as error:
        return error
