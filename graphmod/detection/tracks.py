"""From settled frames to a record of each object, one frame at a time."""

import math
from collections import Counter
from collections.abc import Sequence

from graphmod.detection.boundaries import LineWatch, ZoneWatch
from graphmod.detection.frames import FrameResult
from graphmod.instances import Instance
from graphmod.store.manifest import Boundary, Crossing, Point, Track

_STEP = 0.5
"""A path grows in steps of at least this share of the object's width, so that a trembling outline goes nowhere."""


def foot_of(one: Instance) -> Point:
    """Where an object stands: the middle of its box's lowest row."""
    left, _, right, bottom = one.box
    return (left + right - 1) / 2, bottom - 1.0


class _OpenTrack:
    def __init__(self, frame: FrameResult, one: Instance, boundaries: Sequence[Boundary]) -> None:
        self._start, self._first, self.end = frame.time, frame.index, frame.time
        self._origin = self._waypoint = foot_of(one)
        self._path_length, self._frames, self._areas, self._scores = 0.0, 0, 0, 0.0
        self._classes, self._crossings = Counter[str](), list[Crossing]()
        self._lines = [LineWatch(boundary) for boundary in boundaries if boundary.is_line]
        self._zones = [ZoneWatch(boundary) for boundary in boundaries if not boundary.is_line]
        self._zone_seconds = {watch.zone.name: 0.0 for watch in self._zones}

    def add(self, frame: FrameResult, one: Instance, category: str) -> None:
        point, width = foot_of(one), min(one.mask.shape)
        if (step := math.dist(self._waypoint, point)) >= _STEP * width:
            self._path_length, self._waypoint = self._path_length + step, point
        for line in self._lines:
            self._crossings += line.add(point, width, frame.time)
        for zone in self._zones:
            since = self.end if zone.is_inside else frame.time  # While it went unseen, it is taken to have stayed.
            self._crossings += zone.add(point, width, frame.time)
            self._zone_seconds[zone.zone.name] += (frame.end - since) * zone.is_inside
        self._classes.update([category] if category else [])
        self._frames, self._areas, self._scores = self._frames + 1, self._areas + one.area, self._scores + one.score
        self._point, self._last, self._last_time, self.end = point, frame.index, frame.time, frame.end

    def close(self, number: int) -> Track:
        last_crossings = [crossing for watches in (self._lines, self._zones) for w in watches for crossing in w.close()]
        path_length, seconds = self._path_length + math.dist(self._waypoint, self._point), self._last_time - self._start
        return Track(
            id=number,
            category=max(self._classes, key=self._classes.__getitem__, default=""),
            start=self._start,
            end=self.end,
            first=self._first,
            last=self._last,
            origin=self._origin,
            destination=self._point,
            path_length=path_length,
            speed=path_length / seconds if seconds else 0.0,
            area=round(self._areas / self._frames),
            score=self._scores / self._frames,
            crossings=tuple(sorted(self._crossings + last_crossings, key=lambda crossing: crossing.time)),
            zone_seconds=self._zone_seconds,
        )


class TrackBuilder:
    """Give it every frame in order."""

    def __init__(self, boundaries: Sequence[Boundary]) -> None:
        self._boundaries, self._open = boundaries, dict[int, _OpenTrack]()

    def add(self, frame: FrameResult) -> None:
        for number, one, category in zip(frame.track_ids.tolist(), frame.objects, frame.classes, strict=True):
            if number not in self._open:
                self._open[number] = _OpenTrack(frame, one, self._boundaries)
            self._open[number].add(frame, one, category)

    def close(self, unseen_since: float = math.inf) -> list[Track]:
        """End and return the tracks that were last seen before that second, or all."""
        ended = sorted(number for number, track in self._open.items() if track.end < unseen_since)
        return [self._open.pop(number).close(number) for number in ended]
