"""Detection on frames that keep coming, in bounded memory and with a bounded delay."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from graphmod.config import Config
from graphmod.detection.controls import Controls
from graphmod.detection.results import FrameResult, moving_frame
from graphmod.errors import GraphmodError, InputError
from graphmod.features.sets import describe
from graphmod.learn.classify import VideoGraph
from graphmod.learn.model import Model
from graphmod.motion.background import SAMPLES, Background, find_backgrounds
from graphmod.motion.clip import Clip, working_frames
from graphmod.motion.cues import margin, working_size
from graphmod.segment.base import arguments, checked, segmenter_class
from graphmod.store.nodes import Nodes
from graphmod.track.tracker import Tracker
from graphmod.video.arrays import ArrayFrames, as_frame
from graphmod.video.frames import IntensityRange, Timeline, as_rgb

BLOCK = 32
"""Frames that are answered together."""
DELAY = BLOCK + margin(1) - 1
"""A frame is answered before more than this many later ones are read."""
_REMEMBERED, _WIDEST_STRIDE, _PIXELS = 8, 64, 1280 * 720


class Memory:
    """Frames spread over the past. Their spacing doubles as the stream goes on, until they span about 3,000 frames."""

    def __init__(self) -> None:
        self._samples: dict[int, np.ndarray] = {}
        self._stride = 1
        self._backgrounds: list[Background] = []

    def add(self, frames: ArrayFrames, timeline: Timeline, indices: range) -> None:
        for index in indices:
            if index % self._stride == 0:
                (self._samples[index],) = working_frames(frames, timeline, [index])
                self._backgrounds = []
            if len(self._samples) > SAMPLES and self._stride < _WIDEST_STRIDE:
                self._stride *= 2
                self._samples = {at: sample for at, sample in self._samples.items() if at % self._stride == 0}
            elif len(self._samples) > SAMPLES:
                del self._samples[min(self._samples)]

    def backgrounds(self) -> list[Background]:
        self._backgrounds = self._backgrounds or find_backgrounds(list(self._samples.values()))
        return self._backgrounds


def detect_stream(
    source: Iterable[np.ndarray], config: Config, model: Model, controls: Controls
) -> Iterator[FrameResult]:
    """If the source fails or gives something that is no frame, the frames before are answered, and then it raises."""
    failures: list[Exception] = []

    def sound_frames() -> Iterator[np.ndarray]:
        size = None
        try:
            for number, given in enumerate(source, 1):
                if given is None:
                    raise InputError(f"frame {number}: is None; end the iterator where the camera has no more frames")
                yield (frame := as_frame(given, number, size))
                size = len(frame), frame.shape[1]
        except Exception as error:
            failures.append(error)

    yield from _answers(sound_frames(), config, model, controls)
    if failures:
        raise failures[0]


def _answers(source: Iterable[np.ndarray], config: Config, model: Model, controls: Controls) -> Iterator[FrameResult]:
    """Backgrounds and track histories come from the past alone, so this is less accurate than a file."""
    segmenter = segmenter_class(config.segmenter)(**arguments(config, ["stream"]))
    source = iter(source)
    if (first := next(source, None)) is None:
        return
    size, levels = (len(first), first.shape[1]), IntensityRange.around(first)
    held_size = size if size[0] * size[1] <= _PIXELS else working_size(size, _PIXELS)
    # Frames are copied, since cameras reuse their buffers.
    copies = (as_rgb(levels.to_uint8(one), held_size).copy() for one in chain([first], source))
    held: dict[int, np.ndarray] = {}
    frames, memory, tracker = ArrayFrames(held, levels), Memory(), Tracker()
    recent: deque[Nodes] = deque(maxlen=_REMEMBERED)
    roi, start, count = controls.region(size), 0, 0
    while controls.end is None or start / controls.fps < controls.end:
        fresh = dict(enumerate(islice(copies, start + DELAY + 1 - count), count))
        held |= fresh
        count += len(fresh)
        if start == count:
            return
        timeline, indices = Timeline(count, held_size), range(start, min(count, start + BLOCK))
        memory.add(frames, timeline, range(count - len(fresh), count))
        clip = Clip("stream", indices, frames, timeline, memory.backgrounds, config.proposer)
        described = list(describe(config.features, clip, checked(segmenter, clip, None), _no_median))
        recent.append(Nodes.of(indices, described))
        nodes_so_far, done = Nodes.join(recent), 0
        scores = VideoGraph.of(nodes_so_far, model).scores()[nodes_so_far.frames > start]
        for index, (instances, _, steps) in zip(indices, described, strict=True):
            time, stretch = index / controls.fps, size[0] / held_size[0]
            nodes = (
                [one.rescaled(held_size, size) for one in instances],
                scores[done : done + len(instances)],
                steps * stretch,
            )
            if (controls.start or 0) <= time < (controls.end or np.inf):
                yield moving_frame(index, time, size, nodes, controls, roi, tracker)
            done += len(instances)
        start = indices.stop
        for index in [index for index in held if index < start - margin(1)]:
            del held[index]


def _no_median() -> np.ndarray:
    raise GraphmodError("the paper's features need the median of a whole video, so this model cannot take a stream")
