"""Cut a clip out of a video: with its sound, and with the source's own pictures where that is possible."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, pairwise
from pathlib import Path

import av
import numpy as np

from graphmod.errors import InputError
from graphmod.video.container import open_video, packets
from graphmod.video.copying import COPIED_CODECS, ClipWriter, Picture
from graphmod.video.files import FileFrames
from graphmod.video.frames import Frames, Timeline
from graphmod.video.joined import JoinedFrames
from graphmod.video.movie import write_movie
from graphmod.video.sound import TimedSound, read_sound, sound_stream

_STEPS_BACK = (0, 2, 20, 200)
"""Seconds before a clip to look for its key frame from, since not every format's seek finds one."""


def write_clip(path: Path, frames: Frames, timeline: Timeline, indices: range) -> None:
    """Write the frames at `indices` as an MP4. Pauses in the recording are left out."""
    runs = _unbroken_runs(timeline, indices)
    if len(runs) == 1 and (place := _place(frames, timeline, indices)):
        with suppress(InputError):  # Whatever FFmpeg cannot copy, it may still decode.
            if _copy(path, *place):
                return
    timed = zip(frames.read(timeline, indices), timeline.times()[indices], timeline.ends()[indices], strict=True)
    write_movie(path, timed, timeline.rate, timeline.display, _sound(frames, timeline, runs))


def _unbroken_runs(timeline: Timeline, indices: range) -> list[range]:
    """The frames, parted at each pause and wherever another of the joined files begins."""
    after_pauses = np.flatnonzero(timeline.times()[indices[1:]] > timeline.ends()[indices[:-1]]) + indices.start + 1
    part_starts = np.cumsum([part.count for part in timeline.parts], dtype=int).tolist()
    edges = {indices.start, indices.stop, *after_pauses.tolist(), *(at for at in part_starts if at in indices)}
    return [range(start, stop) for start, stop in pairwise(sorted(edges))]


def _place(frames: Frames, timeline: Timeline, run: range) -> tuple[Path, Timeline, range] | None:
    """The file that holds a run, its timeline and the run's frames there. None if the file's clock does not apply."""
    if isinstance(frames, JoinedFrames) and not timeline.typed_rate:
        part, first = timeline.place_in_parts(run.start)
        return frames.files[part].path, timeline.parts[part], range(first, first + len(run))
    return (frames.path, timeline, run) if isinstance(frames, FileFrames) and not timeline.typed_rate else None


def _seconds_in_file(stream: av.VideoStream, timeline: Timeline, run: range) -> tuple[float, float]:
    """Where a run starts and ends by its file's own clock."""
    unit, times, (sound,) = float(stream.time_base or 0), timeline.times(), timeline.stand_ins([run.start])
    start = (stream.start_time or 0) * unit + times[run.start]
    if timeline.decoding.by_stamp:
        start = timeline.positions[sound] * unit + times[run.start] - times[sound]
    return float(start), float(start + timeline.ends()[run[-1]] - times[run.start])


def _sound(frames: Frames, timeline: Timeline, runs: list[range]) -> Iterator[TimedSound]:
    """The sound of the runs, one straight after another."""
    elapsed = 0.0
    for path, part, run in filter(None, (_place(frames, timeline, run) for run in runs)):
        with open_video(path) as (_, stream):
            start, end = _seconds_in_file(stream, part, run)
        yield from ((elapsed + time, frame) for time, frame in read_sound(path, start, end))
        elapsed += end - start


def _copy(path: Path, source: Path, timeline: Timeline, run: range) -> bool:
    """Whether the clip could be written without encoding its pictures again."""
    if not timeline.decoding.by_stamp or timeline.intensities or timeline.damaged[run].any():
        return False
    with open_video(source) as (container, stream):
        if stream.codec_context.name not in COPIED_CODECS or container.format.name == "avi":  # AVI has no times.
            return False
        (start, end), unit = _seconds_in_file(stream, timeline, run), float(stream.time_base or 0)
        stamps = [int(timeline.positions[index]) for index in run]
        if not np.allclose(np.diff(stamps) * unit, np.diff(timeline.times()[run]), atol=0.01):
            return False
        sound = ((start + time, frame) for time, frame in read_sound(source, start, end))
        with ClipWriter(path, stream, start, sound_stream(container) is not None) as writer:
            next_sound = next(sound, None)
            for picture in _pictures(container, stream, stamps):
                writer.add(picture)
                while next_sound and next_sound[0] < picture.time + picture.length:
                    writer.add_sound(*next_sound)
                    next_sound = next(sound, None)
    return True


def _pictures(container: av.container.InputContainer, stream: av.VideoStream, stamps: list[int]) -> Iterator[Picture]:
    """The pictures with these stamps, and those that they build on."""
    missing, unit = set(stamps), float(stream.time_base or 0)
    for packet in _from_key_frame(container, stream, stamps[0]):
        if packet.pts is None:
            break
        yield Picture.of(packet, packet.pts * unit)
        missing.discard(packet.pts)
        if not missing:
            return
    raise InputError("the clip's pictures cannot be found by their stamps")


def _from_key_frame(container: av.container.InputContainer, stream: av.VideoStream, stamp: int) -> Iterator[av.Packet]:
    """The packets from the last key frame at or before `stamp`, or none if there is no such frame."""
    for seconds in _STEPS_BACK:
        container.seek(stamp - round(seconds / (stream.time_base or 1)), stream=stream)
        following, held = filter(None, packets(container, stream)), list[av.Packet]()
        for packet in following:
            if packet.is_keyframe and packet.pts is not None and packet.pts <= stamp:
                held = [packet]
            elif held:
                held.append(packet)
            if packet.pts is None or packet.pts >= stamp:
                break
        if held:
            return chain(_with_decode_times(held), following)
    return iter(())


def _with_decode_times(held: list[av.Packet]) -> list[av.Packet]:
    """Matroska stores none, and FFmpeg cannot work them out for the first packets after a seek."""
    for packet, following in reversed(list(pairwise(held))):
        if packet.dts is None and following.dts is not None:
            packet.dts = following.dts - (packet.duration or 1)
    return held
