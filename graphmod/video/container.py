"""Open a video file with FFmpeg, within limits, and take its packets whatever damage lies between them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition

from graphmod.errors import InputError, reading
from graphmod.threads import cores
from graphmod.video.images import MAX_PIXELS, check_pixels
from graphmod.video.timeline import Decoding, Size

_NO_PROTOCOLS = {"protocol_whitelist": "none"}
"""Playlists can name URLs and other files. With this and an open file, FFmpeg keeps to that one."""
DECODER_LIMIT = {"max_pixels": str(MAX_PIXELS)}
"""Keeps FFmpeg from decoding a larger frame, when it probes a file or the size changes midway."""
_STRICT = {"err_detect": "+explode+crccheck"}
"""Makes a decoder report an error that it would otherwise smear over."""
_MOST_THREADS = 8
_MOST_ERRORS = 100
"""After this many errors in a row, the rest of a file is given up."""


@contextmanager
def open_video(path: Path, decoding: Decoding = Decoding()) -> Iterator[tuple[InputContainer, av.VideoStream]]:  # noqa: B008
    """A file's container and its video stream. Any failure inside the block names the file."""
    with reading(path, "the video"):
        if not path.stat().st_size and path.is_file():
            raise InputError(f"{path}: is empty")
    options = DECODER_LIMIT | ({"fflags": "+sortdts"} if decoding.by_index else {})
    with reading(path, "the video", av.FFmpegError), _container(path, options) as container:
        streams = [one for one in container.streams.video if Disposition.attached_pic not in one.disposition]
        if not streams:  # An album's cover, or a video's thumbnail, is listed as a stream too.
            raise InputError(f"{path}: has no video stream")
        if (codec := streams[0].codec_context) is None:
            raise InputError(f"{path}: cannot read the video: FFmpeg has no decoder for it")
        check_pixels(path, *((codec.height, codec.width) if codec.width else _stated_size(path, streams[0].index)))
        codec.options = DECODER_LIMIT | (_STRICT if decoding.strict else {})
        codec.thread_type, codec.thread_count = "AUTO", 1 if decoding.one_thread else min(_MOST_THREADS, cores())
        yield container, streams[0]


@contextmanager
def _container(path: Path, options: dict[str, str]) -> Iterator[InputContainer]:
    with path.open("rb") as file:
        try:
            container = av.open(file, "r", options=_NO_PROTOCOLS | options, metadata_errors="replace")
        except av.FFmpegError as error:
            file.seek(4)
            if file.read(4) == b"ftyp":
                cause = "its index is missing or damaged, as when a recording is cut off before an MP4 is closed"
                raise InputError(f"{path}: cannot read the video: {cause}") from error
            raise
        with container:
            yield container


def _stated_size(path: Path, stream: int) -> Size:
    """From the headers alone. A decoder that has refused a size does not tell it."""
    with _container(path, {"skip_frame": "all"}) as container:
        codec: Any = container.streams[stream].codec_context
        return codec.height, codec.width


def packets(container: InputContainer, *streams: av.VideoStream | av.AudioStream) -> Iterator[av.Packet | None]:
    """The packets of these streams, or of all. None stands for a stretch of the file that could not be taken apart."""
    errors = 0
    while errors < _MOST_ERRORS:
        try:
            for packet in container.demux(*streams):
                if packet.size:
                    errors = 0
                    yield packet
            return
        except (av.FFmpegError, IndexError):  # PyAV raises the latter when damage looks like a new stream.
            errors += 1
            yield None


def decode(stream: av.VideoStream, packet: av.Packet | None) -> list[av.VideoFrame] | None:
    """The frames that a packet completes, or None if the decoder refuses it. No packet asks for the last frames."""
    try:
        return stream.codec_context.decode(packet)
    except av.FFmpegError:
        return None
