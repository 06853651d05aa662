"""From settled frames to events, one frame at a time."""

import math
from dataclasses import replace

from graphmod.detection.frames import FrameResult
from graphmod.detection.stillness import STILL_SECONDS, Stillness
from graphmod.store.manifest import Event

_JOINED = 1.0
"""Motion that is no more than this many seconds apart is one event."""
_SHORTEST = 0.15
"""An event moves for at least this many seconds, or for half of a video that is shorter than twice that."""
_CLEAR = 0.2
"""It also needs an object whose score is this share of the way from the threshold to certainty."""


class EventBuilder:
    """Give it every frame in order. `threshold` is the node score, from -1 to 1, above which a node moves."""

    def __init__(self, threshold: float) -> None:
        self._clear_confidence, self._elapsed = (1 + threshold + _CLEAR * (1 - threshold)) / 2, 0.0
        self._open: Event | None = None
        self._moving_seconds, self._peak_area, self._is_clear = 0.0, 0, False  # All of the open event.
        self._has_moved = False
        """Whether anything in it came or moved after the first frame. What is parked then may leave hours later."""
        self._stillness, self._began = Stillness(), math.inf

    def add(self, frame: FrameResult) -> list[Event]:
        """The event that this frame shows to have ended, if there is one."""
        ended = self.close() if self._open and frame.time - self._open.end > _JOINED else []
        self._elapsed += frame.end - frame.time
        self._began, moved = min(self._began, frame.time), self._stillness.last_moved(frame)
        if frame.time - moved < STILL_SECONDS:
            event = self._open or Event(frame.time, frame.end, frame.index, frame.index, frame.index, 0)
            if frame.area > self._peak_area:
                event, self._peak_area = replace(event, peak=frame.index), frame.area
            self._open = replace(event, end=frame.end, last=frame.index, objects=max(event.objects, len(frame.objects)))
            self._moving_seconds += frame.end - frame.time
            self._is_clear |= any(one.score > self._clear_confidence for one in frame.objects)
            self._has_moved |= moved > self._began
        return ended

    def close(self) -> list[Event]:
        """End the event that is open, and return it if it counts as one."""
        event, counts = self._open, self._is_clear and self._moving_seconds >= min(_SHORTEST, self._elapsed / 2)
        counts &= self._has_moved or self._moving_seconds < STILL_SECONDS - _JOINED
        self._open, self._moving_seconds, self._peak_area = None, 0.0, 0
        self._is_clear = self._has_moved = False
        return [event] if event and counts else []
