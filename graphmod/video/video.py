"""One video of a dataset."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from graphmod.video.frames import Frames, Timeline
from graphmod.video.truth import Truth


@dataclass(frozen=True)
class Video:
    """A source of frames under its name in a dataset, with its truth and region of interest if it has them."""

    name: str
    category: str
    frames: Frames
    truth: Truth | None = None
    roi: Path | None = None
    ucsd: bool = False
    """Whether it belongs to the UCSD dataset, which the `ucsd` protocol tests on."""
    path: Path | None = None
    """Its file or folder. Arrays and generated scenes have none."""

    def read_truth(self, timeline: Timeline, indices: Sequence[int]) -> Iterator[np.ndarray | None]:
        """The truth of the frames at `indices`, None where there is none or the frame is damaged."""
        if self.truth is None:
            return iter([None] * len(indices))
        masks = self.truth.read([self.frames.number(index) for index in indices], timeline.size)
        return (None if timeline.damaged[index] else mask for index, mask in zip(indices, masks, strict=True))
