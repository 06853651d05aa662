"""The sound of a clip: read from its source, and written beside its pictures as AAC, which every player knows."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from graphmod.video.container import open_video, packets

TimedSound = tuple[float, av.AudioFrame]
"""Some samples, and the second at which they start."""
_RATE = 48_000
_SLACK = 0.1
"""Sound may be this many seconds off its time before silence is added or samples are left out."""


def sound_stream(container: av.container.InputContainer) -> av.AudioStream | None:
    """The first that FFmpeg can decode."""
    return next((stream for stream in container.streams.audio if stream.codec_context is not None), None)


def decoded_sound(packet: av.Packet, stream: av.AudioStream) -> list[av.AudioFrame]:
    """Nothing if the packet is damaged, so that silence takes its place."""
    try:
        return stream.codec_context.decode(packet)
    except av.FFmpegError:
        return []


def read_sound(path: Path, start: float, end: float) -> Iterator[TimedSound]:
    """A file's sound between two seconds of its own clock, timed from `start`. It may have none."""
    with open_video(path) as (container, video):
        if (stream := sound_stream(container)) is None:
            return
        if start > (video.start_time or 0) * (video.time_base or 0) + 1:
            with suppress(av.FFmpegError):
                container.seek(round((start - 1) * av.time_base))
        for packet in filter(None, packets(container, stream)):
            for frame in decoded_sound(packet, stream):
                if frame.time is None or frame.time >= end:
                    return
                if frame.time >= start:
                    yield frame.time - start, frame


class SoundTrack:
    """Add it to a container before anything is written there, and give it sound in order."""

    def __init__(self, container: av.container.OutputContainer) -> None:
        self._container, self._samples = container, 0
        self._stream = container.add_stream("aac", _RATE, layout="stereo")
        self._kind: object = None

    def add(self, time: float, frame: av.AudioFrame) -> None:
        if time < self._samples / _RATE - _SLACK:
            return
        if time > self._samples / _RATE + _SLACK or not self._samples:
            while (missing := round(time * _RATE) - self._samples) > 0:
                silence = np.zeros((2, min(missing, _RATE)), np.float32)
                self._encode(av.AudioFrame.from_ndarray(silence, "fltp", "stereo"))
        if self._kind != (kind := (frame.format.name, frame.layout.name, frame.sample_rate)):
            self._kind, self._resampler = kind, av.AudioResampler("fltp", "stereo", _RATE)
        for resampled in self._resampler.resample(frame):  # It may be `frame` itself, which other clips share.
            self._encode(av.AudioFrame.from_ndarray(resampled.to_ndarray(), "fltp", "stereo"))

    def close(self) -> None:
        self._container.mux(self._stream.encode(None))

    def _encode(self, frame: av.AudioFrame) -> None:
        frame.sample_rate, frame.time_base, frame.pts = _RATE, Fraction(1, _RATE), self._samples
        self._samples += frame.samples
        self._container.mux(self._stream.encode(frame))
