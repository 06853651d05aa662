"""Frames from a video file."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import av
import numpy as np

from graphmod.errors import InputError, reading
from graphmod.video.black import with_black_start
from graphmod.video.container import decode, open_video, packets
from graphmod.video.filters import Converter, display_of, upright_size
from graphmod.video.frames import as_rgb, spaced
from graphmod.video.intensity import SAMPLES, IntensityRange
from graphmod.video.scanning import scan_file
from graphmod.video.timeline import DEFAULT_RATE, Decoding, Size, Timeline

VIDEO_SUFFIXES = {
    *(".264", ".265", ".3g2", ".3gp", ".asf", ".av1", ".avc", ".avi", ".dav", ".divx", ".dv", ".f4v"),
    *(".flv", ".gif", ".h263", ".h264", ".h265", ".hevc", ".ifv", ".ivf", ".m1v", ".m2p", ".m2t", ".m2ts"),
    *(".m2v", ".m4v", ".mj2", ".mjpeg", ".mjpg", ".mkv", ".mod", ".mov", ".mp4", ".mpe", ".mpeg", ".mpg"),
    *(".mpv", ".mts", ".mxf", ".nut", ".obu", ".ogm", ".ogv", ".qt", ".rm", ".rmvb", ".tod", ".tp"),
    *(".trp", ".ts", ".vob", ".vro", ".webm", ".wmv", ".wtv", ".xvid", ".y4m"),
}
_MOST_PAUSED = 6
"""Decoders that are kept open for each file that cannot seek."""
_NEAR_START = 300
"""Up to this frame, decoding afresh from the start is cheap, so no decoder is kept."""
_LOCK = threading.Lock()

Decoded = Iterator[tuple[int | None, av.VideoFrame]]
"""Frames, each with its position as `Timeline.positions` gives it."""


@dataclass(frozen=True)
class FileFrames:
    """A video file, decoded by FFmpeg."""

    path: Path
    _paused: list[tuple[int, Decoded]] = field(default_factory=list, compare=False, repr=False)
    """Decoders that had to start from the first frame, and how far each got. Later reads go on from there."""

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return FileFrames, (self.path,)

    def sources(self) -> list[object]:
        return [self.path]

    def number(self, index: int) -> int:
        return index + 1

    def scan(self) -> Timeline:
        timeline, is_deep = scan_file(self.path)
        if is_deep:
            samples = self._frames(timeline, spaced(timeline.sound(range(timeline.count)), SAMPLES))
            intensities = IntensityRange.of(map(Converter(timeline.display, timeline.size), samples))
            timeline = replace(timeline, intensities=intensities)
        return with_black_start(self, timeline)

    def first_size(self) -> Size:
        """The upright height and width, from the first frame alone."""
        with open_video(self.path) as (container, stream):
            for frame in _frames_of(container, stream):
                return upright_size(frame, display_of(frame, stream))
        raise InputError(f"{self.path}: holds no frames")

    def estimate(self) -> float:
        """Roughly how many frames the header promises."""
        with open_video(self.path) as (container, stream):
            seconds = (container.duration or 0) / av.time_base
            return stream.frames or seconds * float(stream.guessed_rate or DEFAULT_RATE)

    def read(self, timeline: Timeline, indices: Sequence[int], size: Size | None = None) -> Iterator[np.ndarray]:
        # Deep footage is scaled before it is shrunk, which would smear a hot pixel over its neighbours.
        convert = Converter(timeline.display, timeline.size if timeline.intensities else size or timeline.size)
        for frame in self._frames(timeline, timeline.stand_ins(indices)):
            with reading(self.path, "the video", av.FFmpegError):
                pixels = convert(frame)
            yield as_rgb(timeline.intensities.to_uint8(pixels), size) if timeline.intensities else pixels

    def _frames(self, timeline: Timeline, indices: Sequence[int]) -> Iterator[av.VideoFrame]:
        """The decoded frames at the indices of sound frames, which rise or repeat."""
        if not indices:
            return
        sought = self._seek(timeline, indices[0])
        decoded, reached = sought or self._resume(timeline, indices[0]), None
        for index in indices:
            if index != reached:
                wanted, reached = timeline.positions[index], index
                frame = next((frame for position, frame in decoded if position == wanted), None)
            if frame is None:
                raise InputError(f"{self.path}: ended before frame {index + 1}; did it change during the run?")
            yield frame
        if not sought and indices[0] > _NEAR_START and indices[-1] + 1 < timeline.count:
            with _LOCK:
                self._paused[:] = [*self._paused[1 - _MOST_PAUSED :], (indices[-1] + 1, decoded)]

    def _resume(self, timeline: Timeline, start: int) -> Decoded:
        """The decoder that is nearest before `start`. Starting afresh for every chunk would take quadratic time."""
        with _LOCK:
            behind = [(index, at) for at, (index, _) in enumerate(self._paused) if index <= start]
            return self._paused.pop(max(behind)[1])[1] if behind else self.decode(timeline.decoding)

    def _seek(self, timeline: Timeline, start: int) -> Decoded | None:
        """Frames from `start` on, if a seek gets past the first frame, passes a key frame and meets the right stamp."""
        if start and timeline.decoding.by_stamp:
            first, wanted, keyed = timeline.positions[timeline.stand_ins([0])[0]], timeline.positions[start], False
            decoded = self.decode(timeline.decoding, seek=int(wanted))
            with suppress(InputError):
                for stamp, frame in decoded:
                    keyed |= frame.key_frame
                    if stamp is None or not first < stamp < wanted:
                        return chain([(stamp, frame)], decoded) if keyed and stamp == wanted else None
        return None

    def decode(self, decoding: Decoding, seek: int | None = None) -> Decoded:
        """Every frame that the decoder gives, sound or not, from the start or from the key frame before `seek`."""
        # Only counting needs the strictness of the scan. After a seek, it would refuse sound frames.
        strict = decoding.strict and not decoding.by_stamp
        with open_video(self.path, replace(decoding, strict=strict)) as (container, stream):
            if seek is not None:
                container.seek(seek, stream=stream)
            for ordinal, frame in enumerate(_frames_of(container, stream)):
                yield frame.pts if decoding.by_stamp else ordinal, frame


def _frames_of(container: av.container.InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    for packet in filter(None, packets(container, stream)):
        if packet.pts is None and container.format.name == "avi":
            packet.pts = packet.dts
        yield from decode(stream, packet) or ()
    yield from decode(stream, None) or ()
