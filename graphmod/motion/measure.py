"""From a clip's frames to their motion: the cues, and then the proposer."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import cv2
import numpy as np

from graphmod.motion.background import Background
from graphmod.motion.clip import Clip, Motion
from graphmod.motion.cues import CueMaker, Cues, frame_gap, margin, working_size
from graphmod.motion.proposer import propose
from graphmod.threads import meanwhile
from graphmod.video.frames import Frames, Timeline

_AHEAD = 4
"""The proposer works on one frame, on another core, while the cues of this many are made."""


def working_frames(frames: Frames, timeline: Timeline, indices: Sequence[int]) -> Iterator[np.ndarray]:
    """The frames at rising `indices`, as uint8 YCrCb of the working size."""
    for frame in frames.read(timeline, indices, working_size(timeline.size)):
        yield cv2.cvtColor(frame, cv2.COLOR_RGB2YCrCb)


def context_frames(rate: float) -> int:
    """How many frames on each side of a clip `measure_motion` reads, at `rate` frames a second."""
    return margin(frame_gap(rate))


def measure_motion(clip: Clip, rate: float, backgrounds: Sequence[Background], proposer: str) -> Iterator[Motion]:
    """The motion of each of a clip's frames, in order. Nothing is read or run until the first is asked for."""
    context = context_frames(rate)
    span = range(max(0, clip.indices.start - context), min(clip.timeline.count, clip.indices.stop + context))
    frames = dict(zip(span, working_frames(clip.frames, clip.timeline, span), strict=True))
    begun: deque[tuple[Cues, Callable[[], np.ndarray]]] = deque()
    for cues in map(CueMaker(frames.__getitem__, span, backgrounds, frame_gap(rate)), clip.indices):
        begun.append((cues, meanwhile(partial(propose, cues.planes, proposer))))
        if len(begun) == _AHEAD:
            cues, logits = begun.popleft()
            yield Motion(cues, logits())
    yield from (Motion(cues, logits()) for cues, logits in begun)
