"""Word that an event has started or ended, for programs that act on it."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from graphmod.store.manifest import Event


@dataclass(frozen=True)
class Notice:
    kind: Literal["start", "end"]
    video: str
    number: int
    """The event's number in its video, from 1."""
    event: Event
    """At its start, as it is so far."""

    def to_json(self) -> str:
        """One line, with the names of events.csv's columns."""
        event, has_ended = self.event, self.kind == "end"
        fields = {
            "type": self.kind,
            "video": self.video,
            "event": self.number,
            "time_of_day": event.time_of_day and event.time_of_day.isoformat(timespec="milliseconds"),
            "start_seconds": round(event.start, 3),
            "end_seconds": round(event.end, 3) if has_ended else None,
            "objects": event.objects,
            "classes": event.classes,
            "peak_area": event.peak_area,
            "score": round(event.score or 0, 3),
        }
        return json.dumps(fields)


Listener = Callable[[Notice], object]


def ignore(_: Notice) -> None:
    """The listener of those who give none."""


class Announcer:
    """Numbers one video's events, and gives each a start and then an end."""

    def __init__(self, video: str) -> None:
        self._video, self._started, self._ended = video, 0, 0

    def notices(self, started: list[Event], ended: list[Event]) -> list[Notice]:
        """For the next events that have started and those that have ended, in the order in which that happened."""
        starts = [Notice("start", self._video, at, one) for at, one in enumerate(started, self._started + 1)]
        ends = [Notice("end", self._video, at, one) for at, one in enumerate(ended, self._ended + 1)]
        self._started, self._ended = self._started + len(starts), self._ended + len(ends)
        return sorted(starts + ends, key=lambda notice: (notice.number, notice.kind == "end"))
