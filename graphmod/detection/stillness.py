"""Which objects have come to rest. They keep their masks, but no longer keep an event going."""

from dataclasses import dataclass

import numpy as np

from graphmod.detection.frames import FrameResult
from graphmod.instances import box_iou

STILL_SECONDS = 30.0
"""An object that has stayed in one place for this long is at rest."""
_PARKED_SECONDS = 3.0
"""A place where something stayed this long is remembered, since a passer-by may hide the object or take its id."""
_SLACK, _LEAST_IOU = 0.15, 0.3
"""An object is still in its place if it sticks out by no more than that share of the place's size, and fills enough."""


@dataclass
class _Place:
    box: np.ndarray
    since: float
    seen: float

    def holds(self, box: np.ndarray) -> bool:
        slack = 2 + _SLACK * (self.box[2:] - self.box[:2]).min()
        inside = (box[:2] >= self.box[:2] - slack).all() and (box[2:] <= self.box[2:] + slack).all()
        return bool(inside and box_iou(self.box[None], box[None])[0, 0] > _LEAST_IOU)


class Stillness:
    """Give it every frame in order."""

    def __init__(self) -> None:
        self._by_track: dict[int, _Place] = {}
        self._parked: list[_Place] = []

    def last_moved(self, frame: FrameResult) -> float:
        """The latest time at which any of the frame's objects came to its place, or minus infinity."""
        self._parked = [place for place in self._parked if frame.time - place.seen < STILL_SECONDS]
        places = {}
        for track, box in zip(frame.track_ids.tolist(), frame.boxes, strict=True):
            known = [*self._parked, *([self._by_track[track]] if track in self._by_track else [])]
            place = places[track] = next((one for one in known if one.holds(box)), _Place(box, frame.time, frame.time))
            if place.seen - place.since < _PARKED_SECONDS <= frame.time - place.since:
                self._parked.append(place)
            place.seen = frame.time
        self._by_track = places
        return max((place.since for place in places.values()), default=-np.inf)
