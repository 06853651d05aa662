"""From settled frames to events, one frame at a time."""

import math
from collections import Counter
from dataclasses import replace

from graphmod.detection.controls import Controls
from graphmod.detection.frames import FrameResult
from graphmod.detection.stillness import STILL_SECONDS, Stillness
from graphmod.store.manifest import Event

_SHORTEST = 0.15
"""An event moves for at least this many seconds, or for half of a video that is shorter than twice that."""
_CLEAR = 0.2
"""It also needs an object whose score is this share of the way from the threshold to certainty."""
_PARKED = STILL_SECONDS - 1
"""What has stood for this many seconds since the first frame is no event. It may leave hours later."""
_ROUNDING = 1e-6


class EventBuilder:
    """Give it every frame in order."""

    def __init__(self, controls: Controls) -> None:
        self._controls, threshold = controls, controls.threshold
        self._clear_confidence, self._elapsed = (1 + threshold + _CLEAR * (1 - threshold)) / 2, 0.0
        self._stillness, self._began = Stillness(), math.inf
        self._forget_event()

    def _forget_event(self) -> None:
        self.open: Event | None = None
        """The event that is going on, as it is so far. It may never come to count as one."""
        self._moving_seconds, self._classes = 0.0, Counter[str]()
        self._has_moved = False
        """Whether anything in it came or moved after the first frame."""
        self._is_announced = False

    def add(self, frame: FrameResult) -> list[Event]:
        """The event that this frame shows to have ended, if there is one."""
        ended = self.close() if self.open and frame.time - self.open.end > self._controls.merge_gap + _ROUNDING else []
        self._elapsed += frame.end - frame.time
        self._began, moved = min(self._began, frame.time), self._stillness.last_moved(frame)
        if frame.time - moved < STILL_SECONDS:
            event = self.open or Event(frame.time, frame.end, frame.index, frame.index, frame.index, 0)
            if frame.area > (event.peak_area or 0):
                event = replace(event, peak=frame.index, peak_area=frame.area)
            self._classes.update(frame.classes)
            self.open = replace(
                event,
                end=frame.end,
                last=frame.index,
                objects=max(event.objects, len(frame.objects)),
                classes=tuple(name for name, _ in self._classes.most_common() if name),
                score=max(event.score or 0, *(one.score for one in frame.objects)),
            )
            self._moving_seconds += frame.end - frame.time
            self._has_moved |= moved > self._began
        return ended

    def announce(self) -> list[Event]:
        """The open event, once, as soon as it counts as one. From then on it is sure to be returned when it ends."""
        if self.open is None or self._is_announced or not self._counts(self.open):
            return []
        self._is_announced = True
        return [self.open]

    def close(self) -> list[Event]:
        """End the event that is open, and return it if it counts as one."""
        ended = [self.open] if self.open and (self._is_announced or self._counts(self.open)) else []
        self._forget_event()
        return ended

    def _counts(self, event: Event) -> bool:
        min_length = self._controls.min_length
        return (
            (event.score or 0) > self._clear_confidence
            and event.end - event.start + _ROUNDING >= (min_length or 0)
            and self._moving_seconds
            >= min(_SHORTEST, self._elapsed / 2, math.inf if min_length is None else min_length)
            and (self._has_moved or self._moving_seconds < _PARKED)
        )
