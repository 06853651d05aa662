"""What stands in for a first pass on a stream: its latest frames, and backgrounds from its past."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from graphmod.errors import GraphmodError, InputError
from graphmod.motion.background import Background
from graphmod.motion.cues import working_size
from graphmod.motion.sampler import BackgroundSampler, spread_over_past
from graphmod.video.arrays import ArrayFrames, as_frame
from graphmod.video.black import BlackStart
from graphmod.video.dataset import Video
from graphmod.video.frames import Size, Timeline, as_rgb
from graphmod.video.intensity import StreamScaler
from graphmod.video.timeline import usual_period

_HELD_PIXELS = 1280 * 720
"""Larger frames are held, and cut into instances, at this size."""
_FRAMES_PER_BACKGROUND = 32
"""The backgrounds are made anew after this many frames, and sooner while there are few."""


@dataclass(frozen=True)
class _HeldFrames(ArrayFrames):
    """Each block reads the frames around it again, so they are shrunk only once."""

    shrunk: dict[int, dict[Size | None, np.ndarray]] = field(default_factory=dict)

    def read(self, timeline: Timeline, indices: Sequence[int], size: Size | None = None) -> Iterator[np.ndarray]:
        for index in timeline.stand_ins(indices):
            if size not in (by_size := self.shrunk.setdefault(index, {})):
                by_size[size] = next(super().read(timeline, [index], size))
            yield by_size[size]


class Window:
    """`fps` serves for frames that come without a time."""

    size: Size | None = None
    """That of the frames as they were given. The timeline has the size at which they are held."""

    def __init__(self, fps: float, proposer: str) -> None:
        self.timeline, self.rate, self._fps, self._sampler = Timeline(0, (0, 0)), fps, fps, BackgroundSampler(proposer)
        self._black_start = BlackStart()
        self._frames: dict[int, np.ndarray] = {}
        self._held, self._sampled = _HeldFrames(self._frames), 0
        self.times: dict[int, float] = {}
        """The second at which each held frame starts, and last a guess of where the latest ends."""

    def add(self, given: np.ndarray, time: float | None) -> None:
        index, held_size = self.timeline.count, self.timeline.size
        if given is None:
            raise InputError(f"frame {index + 1}: is None; end the iterator where the camera has no more frames")
        frame, time = as_frame(given, index + 1, self.size), index / self._fps if time is None else float(time)
        if not self.times.get(index - 1, -np.inf) < time < np.inf:
            raise InputError(f"frame {index + 1}: its time, {time} s, must come after that of the frame before")
        if self.size is None:
            self.size, self._intensities = (len(frame), frame.shape[1]), StreamScaler()
            self.video = Video("stream", "", self._held)
            held_size = self.size if np.prod(self.size) <= _HELD_PIXELS else working_size(self.size, _HELD_PIXELS)
        elif 0 in self._frames:  # From then on the rate must stay, since it decides how many frames are held.
            self.rate = 1 / usual_period(np.array([*(self.times[at] for at in range(index)), time]))
        self._frames[index] = as_rgb(self._intensities.to_uint8(frame), held_size).copy()  # Cameras reuse buffers.
        self.times |= {index: time, index + 1: time + 1 / self.rate}
        self.timeline = Timeline(index + 1, held_size, black=self._black_start.add(self._frames[index]))

    def forget_before(self, start: int) -> None:
        """Frames stay until the backgrounds have had their pick of them."""
        for index in range(next(iter(self._frames)), min(start, self._sampled)):
            del self._frames[index], self.times[index]
            self._held.shrunk.pop(index, None)

    def backgrounds(self, index: int) -> list[Background]:
        """Those of the frames so far, whichever frame they are wanted for."""
        count, black = self.timeline.count, self.timeline.black
        if count - self._sampled >= min(_FRAMES_PER_BACKGROUND, (self._sampled - black) // 2):
            self._sampled = count
            self._sampler.update(self.video.frames, self.timeline, self._samples())
        return self._sampler.backgrounds

    def _samples(self) -> list[int]:
        black, count = self.timeline.black, self.timeline.count
        return [index for index in spread_over_past(count) if index >= black] or [count - 1]

    def median(self) -> np.ndarray:
        raise GraphmodError("the paper's features need the median of a whole video, so this model cannot take a stream")
