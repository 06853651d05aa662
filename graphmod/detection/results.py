"""What `detect` returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from graphmod.detection.controls import Controls
from graphmod.errors import import_extra
from graphmod.instances import REMAINDER, UNNAMED, Instance, draw_mask
from graphmod.store.files import read_table
from graphmod.store.nodes import INSTANCE_COLUMNS, by_frame
from graphmod.store.schemas import to_matrix
from graphmod.store.workspace import Layout, VideoRecord
from graphmod.track.tracker import Tracker
from graphmod.video.frames import Size

_RANKS = {"": 1, REMAINDER: 2}
_JOINED, _SHORTEST = 1.0, 0.15
"""Motion less than the first many seconds apart is one event. An event moves for at least the second."""


@dataclass(frozen=True)
class FrameResult:
    """The moving objects of one frame."""

    index: int
    """Counted from 0."""
    time: float
    """Seconds from the video's first frame."""
    size: Size
    objects: Sequence[Instance]
    """Each with its confidence, 0 to 1, as its score."""
    track_ids: np.ndarray
    """An id from 1 for each object, the same for as long as it is followed."""

    @property
    def mask(self) -> np.ndarray:
        """uint8 (height, width): 255 where something moves."""
        return draw_mask(self.objects, self.size)

    @property
    def boxes(self) -> np.ndarray:
        """(objects, 4): left, top, right, bottom."""
        return np.array([one.box for one in self.objects], int).reshape(-1, 4)

    def to_supervision(self) -> Any:
        """The objects as `supervision.Detections`. Class names are in `data["class_name"]`, and every class id is 0."""
        masks = np.array([one.within((0, 0, *self.size[::-1])) for one in self.objects], bool)
        return import_extra("supervision", "supervision").Detections(
            xyxy=self.boxes.astype(np.float32),
            mask=masks.reshape(-1, *self.size),
            confidence=np.array([one.score for one in self.objects], np.float32),
            class_id=np.zeros(len(self.objects), int),
            tracker_id=self.track_ids,
            data={"class_name": np.array([one.category or UNNAMED for one in self.objects], str)},
        )


@dataclass(frozen=True)
class Event:
    """A stretch of time in which something moves."""

    start: float
    end: float
    """Seconds. The end is where the last frame stops showing."""
    first: int
    last: int
    """Frames, counted from 0."""
    peak: int
    """The frame in which the most pixels move."""
    objects: int
    """The most objects in one frame."""


def _whole(parts: dict[int, Instance]) -> dict[int, Instance]:
    """One instance per object: a motion blob joins the object that it overlaps, and a remainder the one beside it."""
    objects: dict[int, Instance] = {}
    for at, part in sorted(parts.items(), key=lambda item: _RANKS.get(item[1].category, 0)):
        reach = part
        if part.category == REMAINDER:
            reach = Instance.from_mask(np.ones(np.add(part.mask.shape, 4)), origin=(part.box[0] - 2, part.box[1] - 2))
        shared = {key: reach.overlap(one) for key, one in objects.items()} if part.category in _RANKS else {}
        if any(shared.values()):
            owner = max(shared, key=shared.__getitem__)
            objects[owner] = objects[owner].united(part)
        else:
            objects[at] = replace(part, category=UNNAMED) if part.category == REMAINDER else part
    return objects


def moving_frame(
    index: int,
    time: float,
    size: Size,
    nodes: tuple[Sequence[Instance], np.ndarray, np.ndarray],
    controls: Controls,
    roi: np.ndarray | None,
    tracker: Tracker,
) -> FrameResult:
    """A frame's result from its nodes' instances, scores and steps."""
    instances, scores, steps = nodes
    kept = {
        at: one for at, one in _whole(controls.moving(instances, scores, roi)).items() if one.area >= controls.min_area
    }
    boxes = np.array([one.box for one in kept.values()]).reshape(-1, 4)
    return FrameResult(index, time, size, list(kept.values()), tracker.update(index, boxes, steps[list(kept)]) + 1)


@dataclass(frozen=True)
class VideoResult:
    """One video's result. Iterating reads its `FrameResult`s from disk one by one."""

    name: str
    times: np.ndarray
    """Seconds at which each of the video's frames starts, and last where it ends."""
    _record: VideoRecord = field(repr=False)
    _scores: np.ndarray = field(repr=False)
    _controls: Controls = field(repr=False)
    _paths: Layout = field(repr=False)
    activity: np.ndarray = field(default_factory=lambda: np.zeros((0, 3), np.int32), repr=False)
    """(frames of the video, 3): the `measure` of each frame."""
    _scratch: Any = field(default=None, repr=False)
    """Keeps a temporary folder alive."""

    def __len__(self) -> int:
        return self._record.frames

    @property
    def size(self) -> Size:
        return self._record.size

    @property
    def indices(self) -> range:
        """The frames that were looked at."""
        return range(self._record.chunks[0].start, self._record.chunks[-1].stop)

    def __iter__(self) -> Iterator[FrameResult]:
        roi, tracker, done = self._controls.region(self.size), Tracker(), 0
        for chunk in self._record.chunks:
            table = read_table(self._paths.table("nodes", self.name, chunk), [*INSTANCE_COLUMNS, "step"])
            scores, steps = self._scores[done : done + len(table)], to_matrix(table["step"], 4)
            for index, (rows, instances) in zip(chunk.indices, by_frame(table, chunk.indices), strict=True):
                nodes = instances, scores[rows], steps[rows]
                yield moving_frame(index, float(self.times[index]), self.size, nodes, self._controls, roi, tracker)
            done += len(table)

    def measure(self, frame: FrameResult) -> tuple[int, int, int]:
        """How many objects move, on how many pixels, and how many are clearly above the threshold."""
        bar = self._controls.threshold + 0.2 * (1 - self._controls.threshold)
        return len(frame.objects), sum(o.area for o in frame.objects), sum(2 * o.score - 1 > bar for o in frame.objects)

    @cached_property
    def events(self) -> list[Event]:
        active, times, found = np.flatnonzero(self.activity[:, 0]), self.times, []
        for run in np.split(active, np.flatnonzero(times[active[1:]] - times[active[:-1] + 1] > _JOINED) + 1):
            if self.activity[run, 2].any() and (times[run + 1] - times[run]).sum() >= min(_SHORTEST, times[-1] / 2):
                (first, last), (objects, area) = run[[0, -1]].tolist(), self.activity[run, :2].T
                peak, most = int(run[area.argmax()]), int(objects.max())
                found.append(Event(float(times[first]), float(times[last + 1]), first, last, peak, most))
        return found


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
