"""`graphmod.Detector`: frames go in, and settled masks, tracks and events come out."""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphmod.config import resolve
from graphmod.detection.controls import MERGE_GAP, Controls, Region, Time, seconds
from graphmod.detection.events import Event, EventBuilder
from graphmod.detection.frames import FrameResult, FrameSettler
from graphmod.detection.models import choose_model, known_classes
from graphmod.detection.node_maker import NodeMaker
from graphmod.detection.window import Window
from graphmod.errors import GraphmodError
from graphmod.learn.classify import VideoGraph
from graphmod.motion.cues import Spacing
from graphmod.places import Place
from graphmod.store.nodes import Nodes
from graphmod.track.tracker import follow
from graphmod.video.timeline import DEFAULT_RATE

BLOCK = 32
"""Pushed frames that are settled together."""
_BLOCKS_IN_GRAPH = 8
"""A block is scored on a graph of its own nodes and those of the blocks before it, this many in all."""


@dataclass(frozen=True)
class Settled:
    """What no later frame will change."""

    frames: list[FrameResult] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    """Those that have ended."""


class Detector:
    """Finds the moving objects in frames as they come, in bounded memory and with a bounded delay.

    It knows only the past, so it is less accurate than `detect` on a whole video. That takes the same steps, from
    `NodeMaker` to `EventBuilder`, but with backgrounds from a first pass and with one graph of all the nodes.

    Args:
        preset: `fast` (the default) or `accurate`.
        model: A file from `train`, in place of the preset's model.
        sensitivity: From 0 to 1. Higher finds more, and more false alarms.
        roi: Where to look: a mask image or array, a polygon file, or lists of (x, y) pixels.
        start: Seconds, or a time such as `1:30`. Earlier frames give no results.
        end: Nor do frames from this time on.
        min_area: Objects of fewer pixels are dropped.
        classes: Keep only these, where the segmenter names classes.
        fps: The frame rate. It overrules a video's own. Frames that come without times have 25 by default.
        min_length: Events that are shorter than this time are dropped.
        merge_gap: Motion that is no more than this time apart is one event. By default, a second.
        before: The time by which a clip starts before its event.
        after: The time by which it goes on after it.
        **settings: Settings of `Config`, such as `device`.
    """

    def __init__(
        self,
        *,
        preset: str | None = None,
        model: Place | None = None,
        sensitivity: float = 0.5,
        roi: Any = None,
        start: Time | None = None,
        end: Time | None = None,
        min_area: int = 0,
        classes: Collection[str] = (),
        fps: float | None = None,
        min_length: Time | None = None,
        merge_gap: Time | None = None,
        before: Time | None = None,
        after: Time | None = None,
        **settings: Any,
    ) -> None:
        self.model, settings = choose_model(preset, model, settings)
        self.config, region = resolve(settings), None if roi is None else Region.of(roi)
        self.controls = Controls(
            sensitivity=sensitivity,
            roi=region,
            start=seconds("start", start),
            end=seconds("end", end),
            min_area=min_area,
            classes=known_classes(classes, self.config),
            fps=fps,
            min_length=seconds("min_length", min_length),
            merge_gap=MERGE_GAP if merge_gap is None else seconds("merge_gap", merge_gap) or 0,
            before=seconds("before", before) or 0,
            after=seconds("after", after) or 0,
        )
        self.finished = False
        """Whether all that was asked for is settled: `end` has been reached, or `close` called."""
        self._window, self._maker = (
            Window(fps or DEFAULT_RATE, self.config.proposer),
            NodeMaker(self.config, ["stream"]),
        )
        self._settler, self._events = FrameSettler(self.controls), EventBuilder(self.controls)
        self._settled_frames, self._closed = 0, False
        self._recent: deque[Nodes] = deque(maxlen=_BLOCKS_IN_GRAPH)
        self._recent_ids: list[int] = []
        """For each node of `_recent`, the id that users have seen on its track, or 0."""

    def push(self, frame: np.ndarray, time: float | None = None) -> Settled:
        """Take the next frame, and return what is now settled, which is often nothing.

        `frame` is grey or RGB, and is copied. `time` is in seconds and must rise; by default it follows from `fps`.
        A frame that is refused changes nothing.
        """
        if self._closed:
            raise GraphmodError("this Detector has been closed; make another for further frames")
        if not self.finished:
            self._window.add(frame, time)
        return self._settle(BLOCK + Spacing(self._window.rate).margin)

    def close(self) -> Settled:
        """Settle the frames that are still waiting, and the event that is open."""
        settled, self.finished, self._closed = self._settle(1), True, True
        return Settled(settled.frames, settled.events + self._events.close())

    def _settle(self, least: int) -> Settled:
        """Settle blocks for as long as at least so many frames wait."""
        window, frames = self._window, []
        while not self.finished and window.timeline.count - self._settled_frames >= least:
            indices = range(self._settled_frames, min(window.timeline.count, self._settled_frames + BLOCK))
            frames += self._settle_block(indices)
            self._settled_frames = indices.stop
            self.finished = window.times[indices.stop] >= (self.controls.end or np.inf)
            window.forget_before(indices.stop - Spacing(window.rate).margin)
        return Settled(frames, [event for frame in frames for event in self._events.add(frame)])

    def _settle_block(self, indices: range) -> list[FrameResult]:
        window, settler, frames = self._window, self._settler, []
        block, times = self._maker.make(window, indices), [window.times[index] for index in indices]
        self._recent.append(Nodes.of(indices, times, window.timeline.size, block))
        nodes = Nodes.join(self._recent)
        tracks, done = follow(nodes), len(nodes.frames) - len(self._recent[-1].frames)
        scores = VideoGraph.of(nodes, tracks, self.model).scores()
        # Each block numbers the tracks afresh, so an id passes to the track that now holds its latest node.
        latest = dict(zip(self._recent_ids[len(self._recent_ids) - done :], tracks[:done].tolist(), strict=True))
        settler.ids = {track: number for number, track in latest.items() if number}
        for index, time, found in zip(indices, times, block, strict=True):
            rows, size = slice(done, done := done + len(found.instances)), window.size or nodes.size
            if (self.controls.start or 0) <= time < (self.controls.end or np.inf):
                instances = [one.rescaled(nodes.size, size) for one in found.instances]
                frame = FrameResult(index, time, window.times[index + 1], size, instances, tracks[rows])
                frames.append(settler.settle(frame, scores[rows]))
        self._recent_ids = [settler.ids.get(track, 0) for track in tracks.tolist()]
        return frames
