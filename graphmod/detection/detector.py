"""`graphmod.Detector`: frames go in, and settled masks, tracks and events come out."""

from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphmod.config import resolve
from graphmod.detection.boundaries import Typed, boundaries_of
from graphmod.detection.controls import MERGE_GAP, Controls, Region, Time, seconds
from graphmod.detection.events import Event, EventBuilder
from graphmod.detection.frames import FrameResult, FrameSettler
from graphmod.detection.models import choose_model, known_classes
from graphmod.detection.node_maker import NodeMaker
from graphmod.detection.tracks import TrackBuilder
from graphmod.detection.window import Window
from graphmod.errors import GraphmodError
from graphmod.learn.classify import VideoGraph
from graphmod.motion.cues import Spacing
from graphmod.places import Place
from graphmod.store.manifest import Track
from graphmod.store.nodes import Nodes
from graphmod.track.tracker import Tracker, frame_slices
from graphmod.video.timeline import DEFAULT_RATE

BLOCK = 32
"""Pushed frames that are settled together, unless `max_delay` asks for fewer."""
_FRAMES_IN_GRAPH = 256
"""A block is scored on a graph of its own nodes and those before it, from at most this many frames."""
_TRACK_PATIENCE, _TRACK_PATIENCE_FRAMES = 2.0, 4
"""A track ends when its object has not been found to move for the longer of these seconds and frames."""


@dataclass(frozen=True)
class Settled:
    """What no later frame will change."""

    frames: list[FrameResult] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    """Those that have ended."""
    tracks: list[Track] = field(default_factory=list)
    """Likewise."""
    started: list[Event] = field(default_factory=list)
    """The events that have begun, as they are so far. Each is in `events` once it has ended."""


@dataclass(frozen=True)
class _Block:
    frames: int
    nodes: Nodes
    tracks: np.ndarray
    """The tracker's number for each node."""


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
        lines: Where to count crossings: `{"door": [(x, y), (x, y)]}`, or texts such as `door=0,50 90,50`.
        zones: The same for polygons, in which time is measured too.
        max_delay: The most time by which a pushed frame may be settled late. Less costs accuracy and speed.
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
        lines: Typed = (),
        zones: Typed = (),
        max_delay: Time | None = None,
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
            boundaries=boundaries_of(lines, zones),
        )
        self.max_delay = seconds("max_delay", max_delay)
        self.finished = False
        """Whether all that was asked for is settled: `end` has been reached, or `close` called."""
        self._window, self._maker = (
            Window(fps or DEFAULT_RATE, self.config.proposer),
            NodeMaker(self.config, ["stream"]),
        )
        self._settler, self._events = FrameSettler(self.controls), EventBuilder(self.controls)
        self._settled_frames, self._closed = 0, False
        self._recent: deque[_Block] = deque()
        self._tracker: Tracker | None = None
        self._tracks = TrackBuilder(self.controls.boundaries)

    @property
    def delay(self) -> float:
        """Seconds: a frame is settled at the latest by the push of one this much later, at the rate seen so far."""
        return (sum(self._pace()) - 1) / self._window.rate

    @property
    def open_event(self) -> Event | None:
        """The motion that is going on in the settled frames, whether or not it has yet `started` an event."""
        return self._events.open

    def push(self, frame: np.ndarray, time: float | None = None) -> Settled:
        """Take the next frame, and return what is now settled, which is often nothing.

        `frame` is grey or RGB, and is copied. `time` is in seconds and must rise; by default it follows from `fps`.
        A frame that is refused changes nothing.
        """
        if self._closed:
            raise GraphmodError("this Detector has been closed; make another for further frames")
        if not self.finished:
            if self._window.size is None and np.ndim(frame) > 1:
                self.controls.require_fit((len(frame), len(frame[0])))
            self._window.add(frame, time)
        return self._settle(sum(self._pace()))

    def flush(self) -> Settled:
        """Settle the frames that are waiting, and end the open event and tracks, as when a camera has dropped out."""
        settled = self._settle(1)
        settled.events.extend(self._events.close())
        settled.tracks.extend(self._close_tracks(np.inf))
        return settled

    def close(self) -> Settled:
        """The same, after the last frame."""
        settled, self.finished, self._closed = self.flush(), True, True
        return settled

    def _pace(self) -> tuple[int, int]:
        """The frames in a block, and the later ones that it waits for."""
        rate = self._window.rate
        if self.max_delay is None:
            return BLOCK, Spacing(rate).margin
        later = int(self.max_delay * rate + 1e-6)
        ahead = min(Spacing(rate).margin, later // 2)
        return min(BLOCK, later + 1 - ahead), ahead

    def _settle(self, least: int) -> Settled:
        """Settle blocks for as long as at least so many frames wait."""
        window, settled = self._window, Settled()
        while not self.finished and window.timeline.count - self._settled_frames >= least:
            indices = range(self._settled_frames, min(window.timeline.count, self._settled_frames + self._pace()[0]))
            for candidates, scores in self._scored(indices):
                if (self.controls.start or 0) <= candidates.time < (self.controls.end or np.inf):
                    self._settle_frame(candidates, scores, settled)
            self._settled_frames = indices.stop
            self.finished = window.times[indices.stop] >= (self.controls.end or np.inf)
            window.forget_before(indices.stop - Spacing(window.rate).margin)
        return settled

    def _scored(self, indices: range) -> Iterator[tuple[FrameResult, np.ndarray]]:
        """Each frame of a block with all of its nodes, and their scores."""
        window = self._window
        block, times = self._maker.make(window, indices), [window.times[index] for index in indices]
        nodes = Nodes.of(indices, times, window.timeline.size, block)
        tracker = self._tracker = self._tracker or Tracker(nodes.size, 1 / window.rate)
        tracks = np.empty(len(nodes.frames), int)
        for rows in frame_slices(nodes.frames):
            frame_number, time = nodes.frames[rows.start], nodes.times[rows.start]
            tracks[rows] = tracker.update(frame_number, time, nodes.boxes[rows], nodes.steps[rows])
        self._recent.append(_Block(len(indices), nodes, tracks))
        while sum(one.frames for one in self._recent) > _FRAMES_IN_GRAPH:
            self._recent.popleft()
        from_zero = np.unique(np.concatenate([one.tracks for one in self._recent]), return_inverse=True)[1]
        graph = VideoGraph.of(Nodes.join([one.nodes for one in self._recent]), from_zero, self.model)
        scores = graph.scores()[len(from_zero) - len(tracks) :] if len(tracks) else np.empty(0, np.float32)
        done, size = 0, window.size or nodes.size
        for index, time, found in zip(indices, times, block, strict=True):
            rows = slice(done, done := done + len(found.instances))
            instances = [one.rescaled(nodes.size, size) for one in found.instances]
            yield FrameResult(index, time, window.times[index + 1], size, instances, tracks[rows]), scores[rows]

    def _settle_frame(self, candidates: FrameResult, scores: np.ndarray, settled: Settled) -> None:
        """Add a frame to `settled`, with what it shows to have ended."""
        patience = max(_TRACK_PATIENCE, _TRACK_PATIENCE_FRAMES / self._window.rate)
        settled.tracks.extend(self._close_tracks(candidates.time - patience))
        settled.frames.append(frame := self._settler.settle(candidates, scores))
        settled.events.extend(self._events.add(frame))
        settled.started.extend(self._events.announce())
        self._tracks.add(frame)

    def _close_tracks(self, unseen_since: float) -> list[Track]:
        """An object that moves again after its track has ended gets a new id."""
        if ended := self._tracks.close(unseen_since):
            gone = {track.id for track in ended}
            self._settler.ids = {track: number for track, number in self._settler.ids.items() if number not in gone}
        return ended
