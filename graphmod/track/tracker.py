"""Follow instances from frame to frame by their boxes."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment

from graphmod.instances import box_iou
from graphmod.store.nodes import Nodes

PATIENCE_SECONDS, PATIENCE_FRAMES = 0.8, 3
"""A track waits for its object for the longer of these."""
_LEAST_IOU = 0.2
_MARGIN = 0.008
"""Boxes grow by this share of the frame's size on each side, so that specks still meet."""
_REACH, _LEAST_LIKENESS = 2.0, 0.6
"""Boxes that miss each other still match within that many of their sizes, if their sides are in at least that ratio."""
_INERTIA = 0.7
"""The share of a track's velocity that outlasts a new measurement."""
_FADE = 0.93
"""A match is worth this much less for each frame that the track went unseen."""


@dataclass(frozen=True)
class _Live:
    """The tracks that may yet go on, a row each."""

    ids: np.ndarray
    frames: np.ndarray
    times: np.ndarray
    boxes: np.ndarray
    camera: np.ndarray
    velocity: np.ndarray
    """Its own pixels a frame in x and y. `camera` is what the camera adds."""

    def take(self, rows: np.ndarray) -> "_Live":
        return _Live(*(column[rows] for column in vars(self).values()))

    def plus(self, other: "_Live") -> "_Live":
        return _Live(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


class Tracker:
    """Matches each frame's boxes to where the live tracks should be by now."""

    def __init__(self, size: tuple[int, int], period: float) -> None:
        """`period` is the usual seconds from frame to frame."""
        self._patience = max(PATIENCE_SECONDS, (PATIENCE_FRAMES + 0.5) * period)
        self._count, self._margin = 0, _MARGIN * (size[0] * size[1]) ** 0.5 * np.array([-1, -1, 1, 1])
        self._live = _Live(np.empty(0, int), np.empty(0), np.empty(0), np.empty((0, 4)), *np.empty((2, 0, 2)))

    def update(self, frame: int, time: float, boxes: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The track of each of a frame's boxes, counted from 0 in order of first appearance.

        `steps` is (boxes, 4): the camera's pixels to the next frame in x and y, then the object's own.
        """
        ids, boxes, live = np.full(len(boxes), -1), boxes + self._margin, self._live
        live = live.take(time - live.times <= self._patience)
        age = (frame - live.frames)[:, None]
        carried = live.boxes + np.tile(age * live.camera, 2)
        fit = _fit(carried + np.tile(age * live.velocity, 2), boxes) * _FADE**age
        old, new = linear_sum_assignment(fit, maximize=True)
        old, new = old[fit[old, new] > 0], new[fit[old, new] > 0]
        ids[new] = live.ids[old]
        ids[ids < 0] = np.arange(self._count, self._count + len(ids) - len(new))
        self._count += len(ids) - len(new)
        # Only what both sides of a box agree on is motion. The rest is a change of shape, a merge or a split.
        moved = (boxes[new] - carried[old]) / age[old]
        measured = np.median([moved[:, :2], moved[:, 2:], steps[new, 2:]], axis=0)
        velocity = steps[:, 2:].astype(float)
        velocity[new] = _INERTIA * live.velocity[old] + (1 - _INERTIA) * measured
        seen = _Live(ids, np.full(len(ids), frame), np.full(len(ids), time), boxes, steps[:, :2], velocity)
        self._live = live.take(np.delete(np.arange(len(live.ids)), old)).plus(seen)
        return ids


def _fit(expected: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(expected, boxes): their IoU where that is enough, a lower figure for near boxes of like shape, and else 0."""
    overlap = box_iou(expected, boxes)
    old_sides, sides = (expected[:, 2:] - expected[:, :2])[:, None], boxes[:, 2:] - boxes[:, :2]
    likeness = (np.minimum(old_sides, sides) / np.maximum(old_sides, sides)).min(2)
    apart = np.linalg.norm((expected[:, None, :2] + old_sides / 2) - (boxes[:, :2] + sides / 2), axis=2)
    nearness = np.maximum(0, 1 - apart / (_REACH * np.sqrt(sides.prod(1)))) * (likeness > _LEAST_LIKENESS)
    return np.where(overlap > _LEAST_IOU, overlap, _LEAST_IOU * likeness * nearness)


def frame_slices(frames: np.ndarray) -> list[slice]:
    """The run of nodes of each frame that has any. `frames` never falls."""
    edges = np.flatnonzero(np.diff(frames, prepend=-1, append=-1)).tolist()
    return [slice(start, stop) for start, stop in pairwise(edges)]


def follow(nodes: Nodes) -> np.ndarray:
    """The track of each of one video's nodes."""
    tracker, tracks = Tracker(nodes.size, nodes.period), np.empty(len(nodes.frames), int)
    for rows in frame_slices(nodes.frames):
        tracks[rows] = tracker.update(
            nodes.frames[rows.start], nodes.times[rows.start], nodes.boxes[rows], nodes.steps[rows]
        )
    return tracks
