"""Frames from a video file."""

import re
import threading
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.stream import Disposition
from av.video.reformatter import VideoReformatter
from PIL.GifImagePlugin import GifImageFile

from graphmod.errors import InputError, reading
from graphmod.threads import cores
from graphmod.video.frames import Size, Timeline
from graphmod.video.images import MAX_PIXELS, check_pixels

VIDEO_SUFFIXES = {
    *(".264", ".265", ".3g2", ".3gp", ".asf", ".av1", ".avc", ".avi", ".dav", ".divx", ".dv", ".f4v"),
    *(".flv", ".gif", ".h263", ".h264", ".h265", ".hevc", ".ifv", ".ivf", ".m1v", ".m2p", ".m2t", ".m2ts"),
    *(".m2v", ".m4v", ".mj2", ".mjpeg", ".mjpg", ".mkv", ".mod", ".mov", ".mp4", ".mpe", ".mpeg", ".mpg"),
    *(".mpv", ".mts", ".mxf", ".nut", ".obu", ".ogm", ".ogv", ".qt", ".rm", ".rmvb", ".tod", ".tp"),
    *(".trp", ".ts", ".vob", ".vro", ".webm", ".wmv", ".wtv", ".xvid", ".y4m"),
}
_NO_PROTOCOLS = {"protocol_whitelist": "none"}
"""Playlists can name URLs and other files. With this and an open file, FFmpeg keeps to that one."""
_DECODER_LIMIT = {"max_pixels": str(MAX_PIXELS)}
"""Keeps FFmpeg from decoding a larger frame, when it probes a file or the size changes midway."""
_MOST_PAUSED = 6
"""Decoders that are kept open for each file that cannot seek."""
_NEAR_START = 300
"""Up to this frame, decoding afresh from the start is cheap, so no decoder is kept."""
_LOCK = threading.Lock()


@dataclass(frozen=True)
class FileFrames:
    """A video file, decoded by FFmpeg."""

    path: Path
    _paused: list[tuple[int, Iterator[av.VideoFrame]]] = field(default_factory=list, compare=False, repr=False)
    """Decoders that had to start from the first frame, and how far each got. Later reads go on from there."""

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return FileFrames, (self.path,)

    def sources(self) -> list[object]:
        return [self.path]

    def number(self, index: int) -> int:
        return index + 1

    def scan(self) -> Timeline:
        stamps, size, unit, end = array("q"), (0, 0), 0.0, 0
        for frame in self._decode():
            if not stamps:
                size = (frame.width, frame.height) if round(frame.rotation / 90) % 2 else (frame.height, frame.width)
                unit = float(frame.time_base or 0)
            stamps.append(frame.pts or 0)
            end = max(end, stamps[-1] + (frame.duration or 0)) if frame.pts is not None else end
        if not stamps:
            raise InputError(f"{self.path}: holds no frames")
        with self._open() as (container, stream):
            step = float(1 / stream.guessed_rate) if stream.guessed_rate else 0.0
            length = _stated_length(container, stream)
            if container.format.name == "gif":
                _check_last_picture(self.path)
        if end and length > end * unit + max(0.25, 3 * step):
            raise InputError(f"{self.path}: cannot read the video: it ends at {end * unit:.2f} s of {length:.2f} s")
        if len(stamps) > 1 and unit and all(a < b for a, b in pairwise(stamps)):
            return Timeline(len(stamps), size, stamps, unit)
        return Timeline(len(stamps), size, tick=step)

    def first_size(self) -> Size:
        """The upright height and width, from the first frame alone."""
        for frame in self._decode():
            return (frame.width, frame.height) if round(frame.rotation / 90) % 2 else (frame.height, frame.width)
        raise InputError(f"{self.path}: holds no frames")

    def estimate(self) -> float:
        """Roughly how many frames the header promises."""
        with self._open() as (container, stream):
            return stream.frames or (container.duration or 0) / av.time_base * float(stream.guessed_rate or 25)

    def read(self, timeline: Timeline, indices: Sequence[int], size: Size | None = None) -> Iterator[np.ndarray]:
        if not indices:
            return
        sought = self._seek(timeline, indices[0])
        position, frames = (indices[0], sought) if sought else self._resume(indices[0])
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
        if not sought and indices[0] > _NEAR_START and position < timeline.count:
            with _LOCK:
                self._paused[:] = [*self._paused[1 - _MOST_PAUSED :], (position, frames)]

    def _resume(self, start: int) -> tuple[int, Iterator[av.VideoFrame]]:
        """The decoder that is nearest before `start`. Starting afresh for every chunk would take quadratic time."""
        with _LOCK:
            behind = [(position, at) for at, (position, _) in enumerate(self._paused) if position <= start]
            return self._paused.pop(max(behind)[1]) if behind else (0, self._decode())

    def _seek(self, timeline: Timeline, start: int) -> Iterator[av.VideoFrame] | None:
        """Frames from `start` on, if a seek gets past the first frame, passes a key frame and meets the right stamp."""
        if start and len(timeline.stamps):
            wanted, keyed = timeline.stamps[start], False
            frames = self._decode(seek=int(wanted))
            with suppress(InputError):
                for frame in frames:
                    keyed |= frame.key_frame
                    if frame.pts is None or not timeline.stamps[0] < frame.pts < wanted:
                        return chain([frame], frames) if keyed and frame.pts == wanted else None
        return None

    @contextmanager
    def _open(self) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
        with reading(self.path, "the video"):
            if not self.path.stat().st_size and self.path.is_file():
                raise InputError(f"{self.path}: is empty")
        with (
            reading(self.path, "the video", av.FFmpegError),
            self.path.open("rb") as file,
            av.open(file, "r", options=_NO_PROTOCOLS | _DECODER_LIMIT) as container,
        ):
            streams = [one for one in container.streams.video if Disposition.attached_pic not in one.disposition]
            if not streams:  # An album's cover, or a video's thumbnail, is listed as a stream too.
                raise InputError(f"{self.path}: has no video stream")
            if (codec := streams[0].codec_context) is None:
                raise InputError(f"{self.path}: cannot read the video: FFmpeg has no decoder for it")
            size = (codec.height, codec.width) if codec.width else self._stated_size(streams[0].index)
            check_pixels(self.path, *size)
            codec.options, codec.thread_type, codec.thread_count = dict(_DECODER_LIMIT), "AUTO", min(8, cores())
            yield container, streams[0]

    def _stated_size(self, stream: int) -> Size:
        """From the headers alone. A decoder that has refused a size does not tell it."""
        with (
            self.path.open("rb") as file,
            av.open(file, "r", options=_NO_PROTOCOLS | {"skip_frame": "all"}) as container,
        ):
            codec: Any = container.streams[stream].codec_context
            return codec.height, codec.width

    def _decode(self, seek: int | None = None) -> Iterator[av.VideoFrame]:
        with self._open() as (container, stream):
            if seek is not None:
                container.seek(seek, stream=stream)
            # Where transport streams were joined, a whole packet just before a key frame is called corrupt.
            grace, since = 3 * (container.format.name == "mpegts"), 0
            # FFmpeg steps over the broken parts of an AVI in silence, but its index lists them.
            owed = len(stream.index_entries) if container.format.name == "avi" and seek is None else 0
            for packet in container.demux(stream):
                since = since + 1 if since and not packet.is_keyframe else int(packet.is_corrupt)
                owed -= packet.size > 0
                if since > grace:
                    break
                yield from packet.decode()
            if since or owed > 0:
                raise InputError(f"{self.path}: cannot read the video: it is damaged or cut short")


def _stated_length(container: av.container.InputContainer, stream: av.VideoStream) -> float:
    """The second at which the stream should end, in formats that record it, or 0. FFmpeg ends quietly at a cut."""
    if stated := re.fullmatch(r"(\d+):(\d+):([\d.]+)", stream.metadata.get("DURATION", "")):
        return float(np.dot([float(part) for part in stated.groups()], (3600, 60, 1)))
    units = (
        stream.frames if container.format.name == "avi" else stream.duration if "mp4" in container.format.name else 0
    )
    return float((units or 0) * (stream.time_base or 0))


def _check_last_picture(path: Path) -> None:
    """A GIF states no length, but Pillow notices a cut."""
    with reading(path, "the video", EOFError, IndexError), path.open("rb") as file, GifImageFile(file) as gif:
        gif.seek(gif.n_frames - 1)
        gif.load()
