"""A recorder's consecutive files as one video."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np

from graphmod.errors import InputError
from graphmod.video.dates import channel, readings
from graphmod.video.files import FileFrames
from graphmod.video.images import natural
from graphmod.video.names import distinct_names, storable
from graphmod.video.order import order_taken
from graphmod.video.timeline import Damage, Size, Timeline, usual_period
from graphmod.video.video import Video

_CLOCK_SLACK = 2.0
"""Seconds by which the clock's rounding may part two files that follow each other."""


@dataclass(frozen=True)
class JoinedFrames:
    files: tuple[FileFrames, ...]
    """In the order in which they were recorded. `Timeline.parts` has a timeline for each."""

    def sources(self) -> list[object]:
        return [file.path for file in self.files]

    def number(self, index: int) -> int:
        return index + 1

    def estimate(self) -> float:
        return sum(file.estimate() for file in self.files)

    def scan(self) -> Timeline:
        """A file that cannot be read at all is damage of no frames."""
        parts = [_timeline_or_damage(file) for file in self.files]
        readable = [part for part in parts if part.count]
        if not readable:
            raise InputError(parts[0].damage[0].message)
        first, damage, count = readable[0], [], 0
        for part in parts:
            damage += [Damage(one.start + count, one.stop + count, one.message) for one in part.damage]
            count += part.count
        starts = np.concatenate(
            [offset + part.times()[:-1] for offset, part in zip(_offsets(readable), readable, strict=True)]
        )
        period = usual_period(starts) if count > 1 else first.period
        parts = [
            replace(part, intensities=part.intensities and (first.intensities or part.intensities)) for part in parts
        ]
        return replace(first, count=count, starts=starts, period=period, damage=tuple(damage), parts=tuple(parts))

    def read(self, timeline: Timeline, indices: Sequence[int], size: Size | None = None) -> Iterator[np.ndarray]:
        for part, places in groupby(map(timeline.place_in_parts, indices), lambda place: place[0]):
            own = [index for _, index in places]
            yield from self.files[part].read(timeline.parts[part], own, size or timeline.size)


def _timeline_or_damage(file: FileFrames) -> Timeline:
    try:
        return file.scan()
    except InputError as error:
        return Timeline(0, (0, 0), damage=(Damage(0, 0, str(error)),))


def _offsets(parts: Sequence[Timeline]) -> Iterator[float]:
    """The second at which each part starts: where the one before ends, unless their clocks show a pause."""
    whole_minutes = all(part.began and not part.began.second for part in parts)
    offset = 0.0
    for part, following in zip(parts, [*parts[1:], parts[-1]], strict=True):
        yield offset
        length = apart = part.times()[-1]
        if part.began and following.began and part.began.utcoffset() == following.began.utcoffset():
            apart = (following.began - part.began).total_seconds()
        offset += apart if apart - length >= (60 if whole_minutes else _CLOCK_SLACK) else length


def join_files(videos: Sequence[Video], failures: dict[str, str]) -> list[Video]:
    """The videos, with the files of each camera in each folder as one that is named after the folder.

    Files whose order cannot be told are noted in `failures` and left out.
    """
    kept, folders = [], defaultdict(list)
    for video in videos:
        if isinstance(video.frames, FileFrames):
            folders[video.frames.path.parent].append(video)
        else:
            kept.append(video)
    for folder, members in folders.items():
        cameras = _by_camera(members)
        for camera in cameras:
            try:
                kept.append(_joined(folder, camera, len(cameras) == 1))
            except InputError as error:
                failures[str(camera[0].path)] = str(error)
    keys = [video.path / video.name.rpartition("/")[2] if video.path else Path(video.name) for video in kept]
    names = distinct_names({key: video.name for key, video in zip(keys, kept, strict=True)})
    return [replace(video, name=names[key]) for key, video in zip(keys, kept, strict=True)]


def _by_camera(videos: Sequence[Video]) -> list[list[Video]]:
    """Files are one camera's if their names differ only in times and counters, or if no two are so alike."""
    alike, by_channel = defaultdict(list), defaultdict(list)
    for video in videos:
        assert video.path
        stem, suffix = video.path.stem, video.path.suffix.lower()
        rest = found[0].rests[0] if (found := readings([stem])) else stem.lower()
        alike[channel(stem), re.sub(r"\d+", "0", rest), suffix].append(video)
        by_channel[channel(stem)].append(video)
    return list((by_channel if len(alike) == len(videos) else alike).values())


def _joined(folder: Path, videos: Sequence[Video], is_whole_folder: bool) -> Video:
    if len(videos) == 1:
        return videos[0]
    by_file = {video.path.name: video for video in videos if video.path}
    names = sorted(by_file, key=natural)
    names = [names[at] for at in order_taken(folder, names, is_strict=False).positions]
    first = by_file[names[0]]
    name = first.name.rpartition("/")[0] or storable(folder.name) if is_whole_folder else f"{first.name}-joined"
    return Video(name, first.category, JoinedFrames(tuple(FileFrames(folder / file) for file in names)), path=folder)
