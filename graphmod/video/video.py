"""One video of a dataset."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from graphmod.video.frames import Frames, Timeline, frame_number
from graphmod.video.truth import ImageTruth, Truth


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
        numbers = self._truth_numbers(timeline, indices)
        counted = timeline.count if timeline.counted is None else timeline.counted
        masks = zip(indices, self.truth.read(numbers, timeline.size), strict=True)
        return (None if timeline.damaged[index] or index >= counted else mask for index, mask in masks)

    def _truth_numbers(self, timeline: Timeline, indices: Sequence[int]) -> list[int]:
        """Frames that a file lost without a trace leave only gaps in time. More masks than frames give them away."""
        if isinstance(self.truth, ImageTruth) and len(timeline.positions) and timeline.count > 1:
            times = timeline.times()[:-1]
            by_time = np.cumsum(np.maximum(1, np.round(np.diff(times, prepend=0) / np.median(np.diff(times)))))
            if timeline.count < max(self.truth.names) <= by_time[-1]:
                return by_time[list(indices)].astype(int).tolist()
        return [frame_number(self.frames, timeline, index) for index in indices]
