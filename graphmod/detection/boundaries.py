"""Lines and zones, and when an object has crossed one."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from graphmod.errors import GraphmodError, InputError
from graphmod.store.manifest import Boundary, Crossing, Point
from graphmod.video.frames import Size

Typed = str | Iterable[str] | Mapping[str, Any]
"""Text such as `door=0,50 90,50`, several of those, or names with their (x, y) points."""
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)"
_POINTS = re.compile(r"[-+\d\s.,;()\[\]]*")
_NAME = re.compile(r"\w[\w .'/-]{0,63}")
_SHORTEST = 2
"""Pixels. Anything smaller was probably typed in shares of the frame."""


def boundaries_of(lines: Typed, zones: Typed) -> tuple[Boundary, ...]:
    """From what a user gave. One without a name is called `line 1`, `zone 1` and so on."""
    found = []
    for kind, given in (("line", lines), ("zone", zones)):
        if isinstance(given, Mapping):
            pairs = [(str(name), points) for name, points in given.items()]
        else:
            pairs = [str(text).rpartition("=")[::2] for text in ([given] if isinstance(given, str) else given)]
        for number, (name, points) in enumerate(pairs, 1):
            found.append(_boundary(kind, name.strip() or f"{kind} {number}", points))
    names = [one.name for one in found]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise GraphmodError(f"{repeated[0]}: is the name of more than one line or zone")
    return tuple(found)


def _boundary(kind: str, name: str, given: Any) -> Boundary:
    if not _NAME.fullmatch(name):
        raise GraphmodError(f"{kind} {name!r}: a name is up to 64 letters, digits, spaces and dashes")
    try:
        if isinstance(given, str):
            given = re.findall(_NUMBER, given) if _POINTS.fullmatch(given) else ()
        points = np.asarray(given, float).reshape(-1, 2)
    except (TypeError, ValueError):
        points = np.empty((0, 2))
    if (len(points) != 2 if kind == "line" else len(points) < 3) or not (np.abs(points) < 1e6).all():
        expected = "two points, as in 'door=0,50 90,50'" if kind == "line" else "three or more points, as in "
        raise GraphmodError(f"{kind} {name}: expected {expected}" + "'yard=0,0 90,0 90,50'" * (kind == "zone"))
    if np.ptp(points, axis=0).max() < _SHORTEST:
        raise GraphmodError(f"{kind} {name}: is under {_SHORTEST} pixels long; points are in pixels")
    return Boundary(name, tuple(map(tuple, points.tolist())))


def require_in_view(boundary: Boundary, size: Size) -> None:
    corners, drawn = np.rint(boundary.points).astype(np.int32), np.zeros((size[0] + 1, size[1] + 1), np.uint8)
    if not cv2.fillPoly(drawn, [corners], 1).any():
        raise InputError(f"{boundary.name}: lies outside the {size[1]}x{size[0]} frame; points are in pixels")


def forward_of(line: Boundary) -> Point:
    """The unit step that crosses a line forward: rightwards if it is drawn downwards, upwards if drawn rightwards."""
    (start_x, start_y), (end_x, end_y) = line.points
    length = math.dist(*line.points)
    return (end_y - start_y) / length, (start_x - end_x) / length


@dataclass
class LineWatch:
    """Follows one object about one line.

    A crossing counts once the object is clear of the line on the other side, so wavering on it counts once.
    """

    line: Boundary
    _side: int = 0
    """Where it was last known to be: 1 is where `forward` leads, -1 where `backward` does."""
    _point: Point = (0, 0)
    _distance: float = 0.0
    """Pixels from the line at `_point`, signed as `_side` is."""
    _farthest: float = 0.0
    """From the line, on `_side`."""
    _margin: float = 0.0
    _crossing: Crossing | None = None
    """The latest, if it went between the line's ends."""

    def add(self, point: Point, margin: float, time: float) -> list[Crossing]:
        """The crossing that is certain now that the object is at `point`. It is clear `margin` pixels from the line."""
        (start_x, start_y), (forward_x, forward_y) = self.line.points[0], forward_of(self.line)
        distance = (point[0] - start_x) * forward_x + (point[1] - start_y) * forward_y
        self._side = self._side or int(np.sign(distance))
        if distance * self._side < 0 <= self._distance * self._side:
            share = self._distance / (self._distance - distance)
            x, y = (old + share * (new - old) for old, new in zip(self._point, point, strict=True))
            along = (y - start_y) * forward_x - (x - start_x) * forward_y
            crossing = Crossing(self.line.name, "forward" if distance > 0 else "backward", time)
            self._crossing = crossing if -1 <= along <= math.dist(*self.line.points) + 1 else None
        self._point, self._distance, self._margin = point, distance, margin
        self._farthest = max(self._farthest, distance * self._side)
        return self._change_side() if -distance * self._side > margin else []

    def close(self) -> list[Crossing]:
        """An object that is last seen just across the line has crossed it, if it came from some way off."""
        beyond = -self._distance * self._side
        return self._change_side() if beyond > 0 and beyond + self._farthest > self._margin else []

    def _change_side(self) -> list[Crossing]:
        self._side, self._farthest = -self._side, abs(self._distance)
        return [self._crossing] if self._crossing else []


class ZoneWatch:
    """Follows one object about one zone. It is in as soon as it enters, and out once it is clear of the edge."""

    def __init__(self, zone: Boundary) -> None:
        self.zone, self._corners = zone, np.array(zone.points, np.float32)
        self.is_inside = False
        """Whether the latest point lies in the zone."""
        self._counts_as_in: bool | None = None
        self._leaving: Crossing | None = None

    def add(self, point: Point, margin: float, time: float) -> list[Crossing]:
        """As `LineWatch.add`."""
        depth = cv2.pointPolygonTest(self._corners, point, True)
        self.is_inside = depth >= 0
        if self._counts_as_in is None:
            self._counts_as_in = self.is_inside
        if self.is_inside:
            entered, self._counts_as_in, self._leaving = not self._counts_as_in, True, None
            return [Crossing(self.zone.name, "in", time)] if entered else []
        if self._counts_as_in:
            self._leaving = self._leaving or Crossing(self.zone.name, "out", time)
        return self.close() if -depth > margin else []

    def close(self) -> list[Crossing]:
        """An object that is last seen outside has left."""
        left, self._leaving, self._counts_as_in = self._leaving, None, False
        return [left] if left else []
