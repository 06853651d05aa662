"""From a clip's frames to their motion: the cues, the proposer, and a filter over time."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import cv2
import numpy as np

from graphmod.motion.background import Background
from graphmod.motion.clip import Clip, Motion
from graphmod.motion.cues import CueMaker, Cues, Spacing, working_size
from graphmod.motion.filtering import filtered
from graphmod.motion.proposer import Proposer
from graphmod.threads import meanwhile
from graphmod.video.frames import Frames, Timeline

_AHEAD = 4
"""The proposer works on one frame, on another core, while the cues of this many are made."""


def working_frames(frames: Frames, timeline: Timeline, indices: Sequence[int]) -> Iterator[np.ndarray]:
    """The frames at rising `indices`, as uint8 YCrCb of the working size."""
    for frame in frames.read(timeline, indices, working_size(timeline.size)):
        yield cv2.cvtColor(frame, cv2.COLOR_RGB2YCrCb)


def measure_motion(
    clip: Clip, time: Callable[[int], float], rate: float, backgrounds: Sequence[Background], proposer: str
) -> Iterator[Motion]:
    """The motion of each of a clip's frames, in order. Nothing is read or run until the first is asked for.

    `time` gives the second at which a frame starts, and `rate` is the usual frames a second.
    """
    spacing = Spacing(rate)
    span = range(
        max(0, clip.indices.start - spacing.margin), min(clip.timeline.count, clip.indices.stop + spacing.margin)
    )
    frames = dict(zip(span, working_frames(clip.frames, clip.timeline, span), strict=True))
    cues = map(CueMaker(frames.__getitem__, time, span, backgrounds, spacing), clip.indices)
    yield from filtered(_proposed(cues, Proposer(proposer)))


def _proposed(frames: Iterable[Cues], proposer: Proposer) -> Iterator[Motion]:
    begun: deque[Callable[[], Motion]] = deque()
    for cues in frames:
        begun.append(meanwhile(partial(proposer, cues)))
        if len(begun) == _AHEAD:
            yield begun.popleft()()
    yield from (finish() for finish in begun)
