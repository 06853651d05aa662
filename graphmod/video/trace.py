"""Decode a whole video file once, and record what happens to each packet."""

from array import array
from dataclasses import dataclass, field
from math import nan
from pathlib import Path

import av

from graphmod.video.bitstream import BitstreamCheck
from graphmod.video.container import decode, open_video, packets
from graphmod.video.dates import recorded_at
from graphmod.video.filters import display_of, is_deep, upright_size
from graphmod.video.smears import SmearFinder
from graphmod.video.timeline import Decoding, Timeline

_LAST_FRAMES = 3
"""An AVI's own index reaches this near to its end. FFmpeg also lists the few packets that it has probed."""
_PACKET_OVERHEAD = 8
"""Bytes that AVI and Matroska put before each packet, at most."""


@dataclass
class Trace:
    """Packets are numbered from 0, in the order in which they are stored and decoded."""

    decoding: Decoding
    format: str
    tick: float
    """Seconds per unit of the stamps."""
    stated_period: float
    stated_end: float
    """The second at which the headers say that the video ends, or 0."""
    indexed: int
    """The packets that an AVI's index lists, or 0 if it has none."""
    first: Timeline | None = None
    """What the first whole picture tells: size, display and date."""
    is_deep: bool = False

    stamps: "array[float]" = field(default_factory=lambda: array("d"))
    """Each packet's stamp, or NaN."""
    skipped: "array[int]" = field(default_factory=lambda: array("q"))
    """The bytes of the file between each packet and the one before it that belong to no packet of any stream."""
    keys: set[int] = field(default_factory=set)
    """The packets that the container calls key frames."""
    flagged: set[int] = field(default_factory=set)
    """The packets that the container calls corrupt."""
    refused: set[int] = field(default_factory=set)
    """The packets in which the decoder found an error."""
    broken: set[int] = field(default_factory=set)
    """The packets whose bytes show damage, or that follow a part of the file that could not be taken apart."""
    hidden: set[int] = field(default_factory=set)
    """The packets that an edit list keeps from being shown."""
    shown: "array[int]" = field(default_factory=lambda: array("q"))
    """For each decoded frame, in the order of showing, its packet."""
    key_frames: set[int] = field(default_factory=set)
    """The packets that were decoded as key frames."""
    smears: list[range] = field(default_factory=list)
    """Stretches of `shown` that look garbled."""
    end: float = 0.0
    """The second at which the last packet ends."""
    leftover: int = 0
    """The bytes after the last packet."""


def trace(path: Path, decoding: Decoding) -> Trace:
    with open_video(path, decoding) as (container, stream):
        codec, name = stream.codec_context, container.format.name.split(",")[0]
        period = float(1 / stream.guessed_rate) if stream.guessed_rate else 0.0
        index = stream.index_entries
        is_indexed = name == "avi" and len(index) and 0 < stream.frames <= index[-1].timestamp + _LAST_FRAMES
        indexed = len(index) if is_indexed else 0
        found = Trace(decoding, name, float(stream.time_base or 0), period, _stated_end(container, stream), indexed)
        check, smears, expected = BitstreamCheck(codec.name, codec.extradata), SmearFinder(), 0
        ends: dict[int, float] = {}

        def decode_and_record(packet: av.Packet | None) -> None:
            number = len(found.stamps) - 1
            if (frames := decode(stream, packet)) is None:
                found.refused.add(number)
            for frame in frames or ():
                found.shown.append(source := number if frame.pts is None else frame.pts)
                smears.add(frame)
                if frame.is_corrupt:
                    found.refused.add(source)
                if frame.key_frame:
                    found.key_frames.add(source)
                if found.first is None and not frame.is_corrupt:
                    display, found.is_deep = display_of(frame, stream), is_deep(frame)
                    began = recorded_at(path.stem, container.metadata | stream.metadata)
                    found.first = Timeline(0, upright_size(frame, display), began=began, display=display)

        for packet in packets(container):
            number = len(found.stamps)
            if packet is None:
                found.broken.add(number)
                continue
            stamp = packet.pts if packet.pts is not None or name != "avi" else packet.dts
            if (start := packet.dts if name == "avi" else stamp) is not None and packet.time_base:
                end = (start + (packet.duration or 0)) * packet.time_base.numerator / packet.time_base.denominator
                ends[packet.stream_index] = max(end, ends.get(packet.stream_index, 0))
            expected += packet.size + _PACKET_OVERHEAD
            if packet.stream_index != stream.index:
                continue
            reached = expected if packet.pos is None else packet.pos + packet.size
            found.skipped.append(reached - expected if number else 0)
            found.stamps.append(nan if stamp is None else stamp)
            expected = reached
            is_broken = not check.is_sound(bytes(packet), packet.is_keyframe)
            for numbers, holds in (
                (found.keys, packet.is_keyframe),
                (found.flagged, packet.is_corrupt),
                (found.hidden, packet.is_discard),
                (found.broken, is_broken),
            ):
                if holds:
                    numbers.add(number)
            packet.pts = packet.dts = number  # A frame carries its packet's stamp, and so tells which packet it is.
            decode_and_record(packet)
        decode_and_record(None)
        found.smears, found.leftover = smears.smears(), (container.size or 0) - expected
        found.end = max(ends.values(), default=0) if name == "matroska" else ends.get(stream.index, 0)
        return found


def _stated_end(container: av.container.InputContainer, stream: av.VideoStream) -> float:
    """In the formats that record it. Matroska gives only the end of its longest stream."""
    name = container.format.name
    if "matroska" in name:
        return (container.duration or 0) / av.time_base
    units = stream.frames if name == "avi" else stream.duration if "mp4" in name else 0
    return float((units or 0) * (stream.time_base or 0))
