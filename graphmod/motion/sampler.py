"""Which frames the long-term backgrounds are made from: spread over a span of a file, or over a stream's past."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from graphmod.motion.background import SAMPLES, Background, find_backgrounds
from graphmod.motion.measure import working_frames
from graphmod.motion.proposer import Proposer
from graphmod.video.frames import Frames, Timeline

_STRIDES = (1, 2, 4, 8, 16, 32, 64)
"""Frames between a stream's samples. The widest reaches about 3,000 frames back."""


def spread_over_past(count: int) -> range:
    """At most `SAMPLES` of a stream's first `count` frames. Their spacing doubles, so no past frame is needed anew."""
    stride = next((stride for stride in _STRIDES if count <= stride * SAMPLES), _STRIDES[-1])
    return range(0, count, stride)[-SAMPLES:]


@dataclass
class BackgroundSampler:
    """Makes one video's backgrounds, span after span."""

    proposer: str
    """It tells a standing object from the ground."""
    backgrounds: list[Background] = field(default_factory=list)
    """The latest, one for each lasting view."""
    _samples: dict[int, np.ndarray] = field(default_factory=dict)

    def update(self, frames: Frames, timeline: Timeline, indices: Sequence[int]) -> list[Background]:
        """The backgrounds of the frames at rising `indices`. Those that the last call had are not read again."""
        if fresh := [index for index in indices if index not in self._samples]:
            known = self._samples | dict(zip(fresh, working_frames(frames, timeline, fresh), strict=True))
            self._samples = {index: known[index] for index in indices}
            self.backgrounds = find_backgrounds(
                list(self._samples.values()), self.backgrounds, Proposer(self.proposer).standing
            )
        return self.backgrounds
