"""A run of consecutive frames: what a segmenter and a feature set are given."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import cv2
import numpy as np

from graphmod.motion.background import SAMPLES, Background, find_backgrounds
from graphmod.motion.cues import CueMaker, Cues, frame_gap, margin, working_size
from graphmod.motion.proposer import propose
from graphmod.threads import meanwhile
from graphmod.video.frames import Frames, Size, Timeline

_AHEAD = 4
"""The proposer works on one frame while the cues of this many are made."""


@dataclass(frozen=True)
class Motion:
    """One frame's cues, and the proposer's log-odds that each pixel moves. Both have the working size."""

    cues: Cues
    logits: np.ndarray


@dataclass
class Clip:
    """Iterate over it for uint8 RGB frames. It holds no truth."""

    name: str
    """The video's name."""
    indices: range
    """Which of the video's frames these are, counted from 0."""
    frames: Frames
    timeline: Timeline
    backgrounds: Callable[[], Sequence[Background]]
    proposer: str = "generated"
    _motions: dict[int, tuple[Cues, Callable[[], np.ndarray]]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[np.ndarray]:
        return self.frames.read(self.timeline, self.indices)

    @property
    def size(self) -> Size:
        return self.timeline.size

    def motion(self, index: int) -> Motion:
        """The motion evidence of a frame. The latest few are kept, so a segmenter and a feature set share them."""
        for at in range(index, max(index + 1, min(index + _AHEAD, self.indices.stop))):
            if at not in self._motions:
                if len(self._motions) > 20 + _AHEAD:
                    del self._motions[next(iter(self._motions))]
                cues = self._cues(at)
                self._motions[at] = cues, meanwhile(partial(propose, cues.planes, self.proposer))
        cues, logits = self._motions[index]
        return Motion(cues, logits())

    @cached_property
    def _cues(self) -> CueMaker:
        gap = frame_gap(self.timeline.rate)
        span = range(
            max(0, self.indices.start - margin(gap)), min(self.timeline.count, self.indices.stop + margin(gap))
        )
        frames = dict(zip(span, working_frames(self.frames, self.timeline, span), strict=True))
        return CueMaker(frames.__getitem__, span, self.backgrounds(), gap)


def working_frames(frames: Frames, timeline: Timeline, indices: Sequence[int]) -> Iterator[np.ndarray]:
    """YCrCb frames of the working size."""
    for frame in frames.read(timeline, indices, working_size(timeline.size)):
        yield cv2.cvtColor(frame, cv2.COLOR_RGB2YCrCb)


def sample_backgrounds(frames: Frames, timeline: Timeline, span: Sequence[int]) -> list[Background]:
    """The backgrounds of a stretch of video, from evenly spaced frames."""
    indices = [span[at] for at in np.unique(np.linspace(0, len(span) - 1, SAMPLES).round().astype(int))]
    return find_backgrounds(list(working_frames(frames, timeline, indices)))
