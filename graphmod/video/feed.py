"""Read a live source in a thread of its own: reconnect for ever, and drop frames rather than fall behind."""

import math
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import takewhile
from typing import IO

import av
from av.container import InputContainer

from graphmod.errors import InputError
from graphmod.video.addresses import Address
from graphmod.video.container import DECODER_LIMIT, decode
from graphmod.video.copying import Picture
from graphmod.video.filters import display_of
from graphmod.video.movie import TICK
from graphmod.video.recording import PictureSource, Sound
from graphmod.video.sound import decoded_sound, sound_stream
from graphmod.video.timeline import DEFAULT_RATE, Display

BACKLOG = 2.0
"""A frame that waits while this many seconds of later ones arrive is dropped."""
_TIMEOUT = 10.0
"""Seconds of silence after which a connection is given up."""
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30.0
"""Seconds between attempts to connect. The pause doubles."""
_LONGEST_LAG = 3.0
"""When decoding alone falls this many seconds behind, only key frames are decoded."""
_LEAST_GAIN = 0.02
"""Seconds that skipping must win back from one key frame to the next."""
_DRIFT = 0.001
"""The share by which a camera's clock may run slow without seeming to lag."""
_OPTIONS = {
    "protocol_whitelist": "http,https,httpproxy,tcp,tls,crypto",  # A playlist must not name a local file.
    "rtsp_transport": "tcp",
    "fpsprobesize": "0",
}
_UNTIMED_FORMATS = ("mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc")
"""These have no stamps, so a live frame's time is when it arrives."""


@dataclass(frozen=True)
class Connected:
    """The first picture of a connection follows."""

    time: float
    is_finite: bool
    """Whether the address is a file. It is then read once, and no frame is dropped."""
    display: Display
    pictures: PictureSource | None
    has_sound: bool


@dataclass(frozen=True)
class Shot:
    time: float
    frame: av.VideoFrame


@dataclass(frozen=True)
class Lost:
    """A connection, or an attempt at one, has failed."""

    cause: str


@dataclass(frozen=True)
class Ended:
    """Nothing more will come."""

    failure: str = ""


Item = Connected | Shot | Picture | Sound | Lost | Ended


class _Clock:
    """Turns a source's stamps, which restart and jump, into seconds from its first frame."""

    def __init__(self) -> None:
        self.began: float | None = None
        """The Unix time of second 0, by the frames that arrived soonest."""
        self.offset: float | None = None
        """Seconds to add to a stamp. None at the start of a connection."""
        self.latest, self._lag_at_key = -math.inf, math.inf

    def place(self, stamp: float | None, is_finite: bool) -> float:
        now = time.time()
        if self.began is None:
            self.began, self.offset, self.latest = now, None if stamp is None else -stamp, 0.0
            return 0.0
        if stamp is None or self.offset is None or self._has_jumped(stamp + self.offset, is_finite):
            second = self.latest + 1 / DEFAULT_RATE if is_finite else max(now - self.began, self.latest + 0.001)
            self.offset = None if stamp is None else second - stamp
        else:
            second = stamp + self.offset
        self.began = min(self.began + _DRIFT * max(0, second - self.latest), now - second)
        self.latest = max(self.latest, second)
        return second

    def _has_jumped(self, second: float, is_finite: bool) -> bool:
        return second < self.latest - 1 or (second > self.latest + _TIMEOUT and not is_finite)

    def is_behind(self) -> bool:
        """Ask at each key frame. A lag that skipping does not shorten is the camera's own, and is forgiven."""
        assert self.began is not None
        lag = time.time() - self.began - self.latest
        if lag > self._lag_at_key - _LEAST_GAIN:
            self.began, lag = self.began + lag, 0
        self._lag_at_key = lag if lag > _LONGEST_LAG else math.inf
        return lag > _LONGEST_LAG


def _cause(error: Exception) -> str:
    """A library's whole message may quote the address, so that is never passed on."""
    if isinstance(error, av.ExitError):
        return "no answer"
    return str(error) if isinstance(error, InputError) else getattr(error, "strerror", None) or type(error).__name__


def _has_an_end(container: InputContainer) -> bool:
    """Whether it states its length. Some live formats state a false one."""
    name, has_size = container.format.name, (container.size or 0) > 0
    if name == "hls":  # The size is the playlist's.
        return bool(container.duration)
    if "mp4" in name:  # In fragments, the duration is that of the first.
        return has_size or container.streams.video[0].frames > 0
    return name != "mpjpeg" and (has_size or bool(container.duration))


class Feed:
    """With `record`, the compressed pictures and the sound are handed on too, and none of those is dropped."""

    def __init__(self, address: Address, record: bool) -> None:
        self._address, self._record, self._clock = address, record, _Clock()
        self._items, self._shots = deque[Item](), deque[Shot]()
        self._changed, self._stopped = threading.Condition(), threading.Event()
        self._is_finite, self._latest_shot = False, -math.inf
        self.dropped = 0
        """Frames so far."""
        self._thread = threading.Thread(target=self._run, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """It does not wait long for a read that hangs, which ends at its timeout."""
        self._stopped.set()
        self._thread.join(1)

    def take(self, timeout: float) -> Item | None:
        """The next item, or None if none comes within so many seconds."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._items, timeout):
                return None
            if isinstance(item := self._items.popleft(), Shot):
                self._shots.popleft()
                self._changed.notify_all()
            return item

    def time_of_day(self, second: float) -> datetime | None:
        """By this machine's clock. A file has none."""
        if self._is_finite or self._clock.began is None:
            return None
        return datetime.fromtimestamp(round(self._clock.began + second, 3), UTC).astimezone()

    def _put(self, item: Item) -> None:
        with self._changed:
            if isinstance(item, Shot):
                while self._shots and item.time - self._shots[0].time > BACKLOG:
                    if self._stopped.is_set():
                        return
                    if self._is_finite:
                        self._changed.wait(0.1)
                    else:
                        self._items.remove(self._shots.popleft())
                        self.dropped += 1
                self._shots.append(item)
            self._items.append(item)
            self._changed.notify_all()

    def _run(self) -> None:
        pause = _FIRST_PAUSE
        while not self._stopped.is_set():
            latest, cause = self._latest_shot, self._try(self._connect)
            if self._is_finite:
                if self._latest_shot == latest and self._address.url.startswith("http"):
                    cause = self._try(self._download)
                self._put(Ended(cause))
                return
            self._put(Lost(cause or "the stream ended"))
            pause = _FIRST_PAUSE if self._latest_shot > latest else min(2 * pause, _LONGEST_PAUSE)
            self._stopped.wait(pause)

    def _try(self, read: Callable[[], None]) -> str:
        """Read for as long as possible. Returns why it failed, if it did."""
        try:
            read()
        except Exception as error:
            return _cause(error)
        return ""

    def _download(self) -> None:
        """Read a file from a copy of it. An MP4's index may come last, and not every server can seek."""
        with tempfile.TemporaryFile() as copy:
            with av.open(self._address.url, "r", "data", _OPTIONS, timeout=_TIMEOUT) as source:
                for packet in takewhile(lambda _: not self._stopped.is_set(), source.demux()):
                    copy.write(bytes(packet))
            copy.seek(0)
            self._connect(copy)

    def _connect(self, copy: IO[bytes] | None = None) -> None:
        kind, options = ("v4l2", {}) if self._address.is_device else (None, _OPTIONS)
        source, options = copy or self._address.url, options | DECODER_LIMIT
        with av.open(source, "r", kind, options, timeout=_TIMEOUT, metadata_errors="replace") as container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise InputError("it has no video stream that FFmpeg can decode")
            self._is_finite = self._is_finite or _has_an_end(container)
            self._clock.offset = None
            self._read(container, container.streams.video[0])

    def _read(self, container: InputContainer, video: av.VideoStream) -> None:
        video.codec_context.options = dict(DECODER_LIMIT)
        audio, clock = sound_stream(container) if self._record else None, self._clock
        is_untimed = container.format.name in _UNTIMED_FORMATS
        pictures = PictureSource(video) if self._record else None
        has_key, is_behind, is_announced, early = False, False, False, list[Picture]()
        for packet in container.demux(video, *filter(None, [audio])):
            if self._stopped.is_set():
                return
            if packet.stream.type == "audio":
                for sound in decoded_sound(packet, audio) if audio and is_announced else ():
                    if sound.time is not None and clock.offset is not None:
                        self._put(Sound(sound.time + clock.offset, sound))
                continue
            if not (has_key := has_key or packet.is_keyframe):
                continue
            if packet.size:  # The last is empty, and asks the decoder for the frames that it holds.
                stamp = packet.dts if packet.pts is None else packet.pts
                stamped = None if stamp is None or is_untimed else float(stamp * (packet.time_base or 0))
                second = clock.place(stamped, self._is_finite)
                if pictures and pictures.are_copied:
                    (self._put if is_announced else early.append)(Picture.of(packet, second))
                packet.pts = round(second / TICK)
                if packet.is_keyframe:
                    is_behind = not self._is_finite and clock.is_behind()
                elif is_behind:
                    self.dropped += 1
                    continue
            for frame in decode(video, packet) or ():
                if frame.pts is None or (second := float(frame.pts * TICK)) <= self._latest_shot:
                    continue
                self._latest_shot = second
                early += pictures.encode(frame, second) if pictures and not pictures.are_copied else []
                if not is_announced:
                    self._put(Connected(second, self._is_finite, display_of(frame, video), pictures, bool(audio)))
                    is_announced = True
                while early:
                    self._put(early.pop(0))
                self._put(Shot(second, frame))
