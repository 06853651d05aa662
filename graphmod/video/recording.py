"""Clips of a live source, cut from the last seconds of its compressed pictures and its sound."""

import io
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import av

from graphmod.video.copying import COPIED_CODECS, ClipWriter, Picture
from graphmod.video.movie import TICK, add_h264_stream, encodable
from graphmod.video.timeline import DEFAULT_RATE, Display

_LONGEST_GROUP = 10_000
"""Pictures and sounds from one key frame on. A source that sends no further key frame must not fill the memory."""


@dataclass(frozen=True)
class Sound:
    time: float
    frame: av.AudioFrame


class PictureSource:
    """Where one connection's compressed pictures come from: the camera itself, or else an H.264 encoder."""

    def __init__(self, stream: av.VideoStream) -> None:
        self.are_copied = stream.codec_context.name in COPIED_CODECS
        # A stream dies with its container, and a clip may be finished after the camera's has been closed.
        self._container = av.open(io.BytesIO(), "w", "mp4")
        if self.are_copied:
            self.template = self._container.add_stream_from_template(stream, opaque=True)
        else:
            self.template = add_h264_stream(self._container, DEFAULT_RATE, Display())
            self.template.codec_context.options |= {"tune": "zerolatency", "g": "50"}

    def encode(self, frame: av.VideoFrame, time: float) -> list[Picture]:
        converted = encodable(frame.to_ndarray(format="rgb24"))
        if not self.template.codec_context.is_open:
            self.template.height, self.template.width = converted.height, converted.width
            self._container.start_encoding()
        converted.pts = round(time / TICK)
        return [Picture.of(packet, time) for packet in self.template.encode(converted)]


@dataclass
class _Clip:
    writer: ClipWriter
    waiting: deque[Picture | Sound]
    """What has arrived and is not written, since it may lie after the end."""
    end: float = 0.0
    is_end_final: bool = False

    def write(self, is_last: bool) -> bool:
        """Write what is known to belong to the clip. Returns whether that was all, and the file is closed."""
        is_last |= self.is_end_final and any(isinstance(one, Picture) and not self._holds(one) for one in self.waiting)
        while self.waiting and (is_last or self._holds(self.waiting[0])):
            if not self._holds(item := self.waiting.popleft()):
                continue
            if isinstance(item, Picture):
                self.writer.add(item)
            else:
                self.writer.add_sound(item.time, item.frame)
        if is_last:
            self.writer.close()
        return is_last

    def _holds(self, item: Picture | Sound) -> bool:
        return (item.decode_time if isinstance(item, Picture) else item.time) < self.end - 0.001


class Recorder:
    """Serves one connection."""

    def __init__(self, source: PictureSource, has_sound: bool) -> None:
        self._source, self._has_sound = source, has_sound
        self._groups = deque[list[Picture | Sound]]()
        """Each begins with a key frame."""
        self._clips: dict[Path, _Clip] = {}

    def add(self, item: Picture | Sound) -> None:
        if isinstance(item, Picture) and item.is_key:
            self._groups.append([item])
        elif self._groups and len(self._groups[-1]) < _LONGEST_GROUP:
            self._groups[-1].append(item)
        else:
            self._groups.clear()
        for clip in self._clips.values():
            clip.waiting.append(item)

    def forget_before(self, time: float) -> None:
        while len(self._groups) > 1 and self._groups[1][0].time <= time:
            self._groups.popleft()

    def begin(self, path: Path, start: float) -> None:
        """Start a clip at that second, or as soon after it as is still held."""
        if groups := list(self._groups):
            first = max((at for at, group in enumerate(groups) if group[0].time <= start), default=0)
            writer = ClipWriter(path, self._source.template, max(start, groups[first][0].time), self._has_sound)
            self._clips[path] = _Clip(writer, deque(item for group in groups[first:] for item in group))

    def extend(self, path: Path, end: float, is_final: bool) -> None:
        if clip := self._clips.get(path):
            clip.end, clip.is_end_final = end, is_final

    def write(self, is_last: bool = False) -> list[Path]:
        """Go on with the clips, and return those that are now whole. With `is_last`, all end with what has arrived."""
        finished = [path for path, clip in self._clips.items() if clip.write(is_last)]
        self._clips = {path: clip for path, clip in self._clips.items() if path not in finished}
        return finished
