"""Put pictures that are already compressed into an MP4, with their sound."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import av

from graphmod.video.movie import TICK, writing_mp4
from graphmod.video.sound import SoundTrack

COPIED_CODECS = ("h264", "hevc")
"""What cameras record, MP4 holds and players know."""


@dataclass(frozen=True)
class Picture:
    """A compressed picture. Its times are seconds."""

    data: bytes
    time: float
    decode_time: float
    length: float
    is_key: bool

    @classmethod
    def of(cls, packet: av.Packet, time: float) -> "Picture":
        """The picture in a packet, to be shown at `time`."""
        unit = float(packet.time_base or 0)
        early = 0 if packet.pts is None or packet.dts is None else packet.pts - packet.dts
        return cls(bytes(packet), time, time - early * unit, (packet.duration or 0) * unit, packet.is_keyframe)


class ClipWriter(ExitStack):
    """Give it pictures in the order of decoding, from a key frame on. The file appears when it is closed.

    Those before `start` are stored, since later ones build on them, but MP4's edit list keeps players from showing
    them. `template` is the stream that they come from.
    """

    def __init__(self, path: Path, template: av.VideoStream, start: float, has_sound: bool) -> None:
        super().__init__()
        self._start, self._last_dts = start, -(1 << 62)
        with ExitStack() as opening:
            self._container = opening.enter_context(writing_mp4(path))
            self._stream = self._container.add_stream_from_template(template, opaque=True)
            self._stream.time_base = TICK
            self._sound = SoundTrack(self._container) if has_sound else None
            if self._sound:
                opening.callback(self._sound.close)
            self.push(opening.pop_all())

    def add(self, picture: Picture) -> None:
        packet = av.Packet(len(picture.data))
        packet.update(picture.data)
        packet.stream, packet.time_base, packet.is_keyframe = self._stream, TICK, picture.is_key
        packet.dts = self._last_dts = max(self._last_dts + 1, round((picture.decode_time - self._start) / TICK))
        packet.pts = max(self._last_dts, round((picture.time - self._start) / TICK))
        packet.duration = round(picture.length / TICK)
        self._container.mux(packet)

    def add_sound(self, time: float, frame: av.AudioFrame) -> None:
        if self._sound and time >= self._start:
            self._sound.add(time - self._start, frame)
