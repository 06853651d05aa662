"""What `detect` returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from graphmod.detection.controls import Controls
from graphmod.detection.frames import FrameResult, FrameSettler
from graphmod.detection.tables import count_crossings
from graphmod.store.files import read_table
from graphmod.store.manifest import Event, Track, VideoRecord
from graphmod.store.nodes import INSTANCE_COLUMNS, by_frame
from graphmod.store.workspace import Layout
from graphmod.track.stored import stored_tracks
from graphmod.video.frames import Size


@dataclass(frozen=True)
class VideoResult:
    """One video's result. Iterating reads its `FrameResult`s from disk one by one."""

    name: str
    times: np.ndarray
    """Seconds at which each of the video's frames starts, and last where it ends."""
    _ends: np.ndarray = field(repr=False)
    _record: VideoRecord = field(repr=False)
    _scores: np.ndarray = field(repr=False)
    _controls: Controls = field(repr=False)
    _paths: Layout = field(repr=False)
    events: list[Event] = field(default_factory=list)
    tracks: list[Track] = field(default_factory=list)
    _scratch: Any = field(default=None, repr=False)
    """Keeps a temporary folder alive."""

    def __len__(self) -> int:
        return self._record.frames

    @property
    def size(self) -> Size:
        return self._record.size

    @property
    def counts(self) -> dict[str, dict[str, int]]:
        """For each line and zone by name, the crossings in each of its directions."""
        return count_crossings(self._controls.boundaries, self.tracks)

    @property
    def indices(self) -> range:
        """The frames that were looked at."""
        return self._record.indices

    def __iter__(self) -> Iterator[FrameResult]:
        settler, tracks, done = FrameSettler(self._controls), stored_tracks(self._paths, self._record), 0
        for chunk in self._record.chunks:
            table = read_table(self._paths.table("nodes", self.name, chunk), INSTANCE_COLUMNS)
            for index, (rows, instances) in zip(chunk.indices, by_frame(table, chunk.indices), strict=True):
                time, end = float(self.times[index]), float(self._ends[index])
                candidates = FrameResult(index, time, end, self.size, instances, tracks[done:][rows])
                yield settler.settle(candidates, self._scores[done:][rows])
            done += len(table)


@dataclass(frozen=True)
class DetectResult:
    """Each input's result. Iterating gives all their frames in turn."""

    videos: Mapping[str, VideoResult]
    folder: Path | None
    """Where the outputs were written."""

    def __iter__(self) -> Iterator[FrameResult]:
        return (frame for video in self.videos.values() for frame in video)

    def __len__(self) -> int:
        return sum(map(len, self.videos.values()))
