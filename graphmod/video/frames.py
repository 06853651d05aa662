"""Sources of frames. Every frame is upright uint8 RGB of shape (height, width, 3), and frames stream."""

import re
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Protocol

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from graphmod.errors import InputError, reading
from graphmod.video.images import check_pixels, check_size, file_number, read_image

VIDEO_SUFFIXES = {
    *(".3gp", ".asf", ".avi", ".dav", ".flv", ".gif", ".h264", ".h265", ".hevc", ".m2ts", ".m4v", ".mjpeg", ".mjpg"),
    *(".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv", ".y4m"),
}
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
        kinds: dict[int, tuple[str, str]] = {}
        for index, name in enumerate(self.names):
            kind = re.sub(r"[0-9]+", "", name.lower())
            if (first := kinds.setdefault(self.number(index), (kind, name)))[0] != kind:
                raise InputError(f"{self.folder / name}: has the number of {first[1]}; keep one sequence in a folder")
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


@dataclass(frozen=True)
class FileFrames:
    """A video file, decoded by FFmpeg."""

    path: Path

    def sources(self) -> list[object]:
        return [self.path]

    def number(self, index: int) -> int:
        return index + 1

    def scan(self) -> Timeline:
        stamps, size, unit, end = array("q"), (0, 0), 0.0, 0
        for frame in self._decode():
            if not stamps:
                check_pixels(self.path, frame.height, frame.width)
                size = (frame.width, frame.height) if round(frame.rotation / 90) % 2 else (frame.height, frame.width)
                unit = float(frame.time_base or 0)
            stamps.append(frame.pts or 0)
            end = max(end, stamps[-1] + (frame.duration or 0)) if stamps[-1] else end
        if not stamps:
            raise InputError(f"{self.path}: holds no frames")
        with self._open() as (container, stream):
            step = float(1 / stream.guessed_rate) if stream.guessed_rate else 0.0
            length = _stated_length(container, stream)
        if end and length > end * unit + max(0.25, 3 * step):
            raise InputError(f"{self.path}: cannot read the video: it ends at {end * unit:.2f} s of {length:.2f} s")
        if len(stamps) > 1 and unit and all(a < b for a, b in pairwise(stamps)):
            return Timeline(len(stamps), size, stamps, unit)
        return Timeline(len(stamps), size, tick=step)

    def estimate(self) -> float:
        """Roughly how many frames the header promises."""
        with self._open() as (container, stream):
            return stream.frames or (container.duration or 0) / av.time_base * float(stream.guessed_rate or 25)

    def read(self, timeline: Timeline, indices: Sequence[int], size: Size | None = None) -> Iterator[np.ndarray]:
        if not indices:
            return
        frames, position = self._from(timeline, indices[0]), indices[0]
        scaler = VideoReformatter()
        for index in indices:
            frame = next(islice(frames, index - position, None), None)
            if frame is None:
                raise InputError(f"{self.path}: ended before frame {index + 1}; did it change during the run?")
            position = index + 1
            turns = round(frame.rotation / 90)
            height, width = (size or timeline.size)[:: -1 if turns % 2 else 1]
            pixels = scaler.reformat(frame, width, height, "rgb24", interpolation="AREA").to_ndarray()
            yield np.ascontiguousarray(np.rot90(pixels, turns))

    def _from(self, timeline: Timeline, start: int) -> Iterator[av.VideoFrame]:
        """Frames from `start` on. A seek is trusted only if it passes a key frame and meets the scanned stamp."""
        if start and len(timeline.stamps):
            wanted, keyed = timeline.stamps[start], False
            frames = self._decode(seek=int(wanted))
            with suppress(InputError):
                for frame in frames:
                    keyed |= frame.key_frame
                    if frame.pts is None or frame.pts >= wanted:
                        if keyed and frame.pts == wanted:
                            return chain([frame], frames)
                        break
        return islice(self._decode(), start, None)

    @contextmanager
    def _open(self) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
        # Playlists can name URLs and other files; an open file object with no protocols keeps FFmpeg to this one.
        with (
            reading(self.path, "the video", av.FFmpegError),
            self.path.open("rb") as file,
            av.open(file, "r", options={"protocol_whitelist": "none"}) as container,
        ):
            if not container.streams.video:
                raise InputError(f"{self.path}: has no video stream")
            yield container, container.streams.video[0]

    def _decode(self, seek: int | None = None) -> Iterator[av.VideoFrame]:
        with self._open() as (container, stream):
            if seek is not None:
                container.seek(seek, stream=stream)
            for packet in container.demux(stream):
                if packet.is_corrupt:
                    raise InputError(f"{self.path}: cannot read the video: it is damaged or cut short")
                yield from packet.decode()


def _stated_length(container: av.container.InputContainer, stream: av.VideoStream) -> float:
    """The second at which the stream should end, in formats that record it, or 0. FFmpeg ends quietly at a cut."""
    if stated := re.fullmatch(r"(\d+):(\d+):([\d.]+)", stream.metadata.get("DURATION", "")):
        return float(np.dot([float(part) for part in stated.groups()], (3600, 60, 1)))
    units = (
        stream.frames if container.format.name == "avi" else stream.duration if "mp4" in container.format.name else 0
    )
    return float((units or 0) * (stream.time_base or 0))
