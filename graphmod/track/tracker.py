"""Follow instances from frame to frame by their boxes."""

from itertools import pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment

from graphmod.instances import box_iou

PATIENCE = 5
"""Frames for which a track waits for its object to be seen again."""
_LEAST_IOU = 0.2


class Tracker:
    def __init__(self) -> None:
        self._count = 0
        self._waiting = np.empty((0, 10))
        """A row per live track: its id, last frame, box, and the box's velocity."""

    def update(self, frame: int, boxes: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The track of each of a frame's boxes, counted from 0 in order of first appearance.

        `steps` is as in `invariant_features`. Boxes are moved by it, and grown so that tiny objects still meet.
        """
        ids, grown = np.full(len(boxes), -1), boxes + np.array([-2.0, -2, 2, 2])
        if not len(boxes):
            return ids
        waiting = self._waiting[frame - self._waiting[:, 1] <= PATIENCE]
        age = frame - waiting[:, 1:2]
        fit = box_iou(waiting[:, 2:6] + age * waiting[:, 6:], grown)
        fit = np.where(fit > _LEAST_IOU, fit * 0.9**age, 0)
        old, new = linear_sum_assignment(fit, maximize=True)
        old, new = old[fit[old, new] > 0], new[fit[old, new] > 0]
        ids[new] = waiting[old, 0]
        ids[ids < 0] = np.arange(self._count, self._count + len(ids) - len(new))
        self._count += len(ids) - len(new)
        velocity = steps[:, :2] + steps[:, 2:]
        seen = np.column_stack([ids, np.full(len(ids), frame), grown, velocity, velocity])
        self._waiting = np.concatenate([np.delete(waiting, old, 0), seen])
        return ids


def frame_slices(frames: np.ndarray) -> list[slice]:
    """The run of nodes of each frame that has any. `frames` never falls."""
    edges = np.flatnonzero(np.diff(frames, prepend=-1, append=-1)).tolist()
    return [slice(start, stop) for start, stop in pairwise(edges)]


def follow(frames: np.ndarray, boxes: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The track of each of one video's nodes."""
    tracker, tracks = Tracker(), np.empty(len(frames), int)
    for nodes in frame_slices(frames):
        tracks[nodes] = tracker.update(frames[nodes.start], boxes[nodes], steps[nodes])
    return tracks
