"""The black frames with which many cameras begin. They must not become the background."""

from dataclasses import replace

import numpy as np

from graphmod.video.frames import Frames, as_rgb
from graphmod.video.timeline import Timeline

_BLACK = 20
"""No value of a black frame is higher. Video's black is 16, and compression adds a little."""
_GLANCE = (90, 160)
"""The size at which frames are looked at. Shrinking averages out the noise."""
_FADE = 25
"""Frames that a camera may take to fade in."""
_SHORTEST_SCENE = 5
"""Fewer frames than this make no background of their own."""


class BlackStart:
    """Is given a video's frames in order. In a scene that is itself mostly black, black frames are its background."""

    def __init__(self) -> None:
        self.is_settled = False
        self._black, self._later, self._is_lit = 0, 0, False

    def add(self, frame: np.ndarray) -> int:
        """Take a uint8 frame, and return how many of the frames so far came before the camera gave a picture."""
        if not self.is_settled:
            brightest = as_rgb(frame, _GLANCE).max(2)
            if not self._later and brightest.max() <= _BLACK:
                self._black += 1
            else:
                self._later, self._is_lit = self._later + 1, bool(np.median(brightest) > _BLACK)
                self.is_settled = self._is_lit or not self._black or self._later > _FADE
        return self._black if self._is_lit else 0


def with_black_start(frames: Frames, timeline: Timeline) -> Timeline:
    """The timeline with its `black` frames counted."""
    start, black = BlackStart(), 0
    for glance in frames.read(timeline, range(timeline.count), _GLANCE):
        black = start.add(glance)
        if start.is_settled:
            break
    return replace(timeline, black=black) if black <= timeline.count - _SHORTEST_SCENE else timeline
