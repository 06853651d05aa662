"""A run of consecutive frames and their motion: what a segmenter and a feature set are given."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from graphmod.motion.cues import Cues
from graphmod.video.frames import Frames, Size, Timeline


@dataclass(frozen=True)
class Motion:
    """The evidence of movement in one frame, at the working size."""

    cues: Cues
    logits: np.ndarray
    """float32 (height, width): the proposer's logit that each pixel lies on a moving object."""
    appearance: np.ndarray
    """float32 (rows, columns, 1 + EMBEDDING) on a coarse grid: the logit from looks alone, then an embedding."""


@dataclass(frozen=True)
class Clip:
    """Consecutive frames of one video. Iterating reads them, as uint8 RGB (height, width, 3). It holds no truth."""

    name: str
    """The video's name."""
    indices: range
    """Which of the video's frames these are, counted from 0."""
    frames: Frames
    timeline: Timeline

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[np.ndarray]:
        return self.frames.read(self.timeline, self.indices)

    @property
    def size(self) -> Size:
        return self.timeline.size
