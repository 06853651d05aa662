"""Follow instances from frame to frame by their boxes."""

from itertools import pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment

from graphmod.instances import box_iou

PATIENCE = 5
"""Frames for which a track waits for its object to be seen again."""
_LEAST_IOU = 0.2


def frame_slices(frames: np.ndarray) -> list[slice]:
    """The run of nodes of each frame that has any. `frames` never falls."""
    edges = np.flatnonzero(np.diff(frames, prepend=-1, append=-1)).tolist()
    return [slice(start, stop) for start, stop in pairwise(edges)] if len(frames) else []


def follow(frames: np.ndarray, boxes: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Each node's predecessor in its track, or -1, for one video's nodes in frame order.

    `steps` is as in `invariant_features`. Boxes are moved by it, and grown a little so that tiny objects still meet.
    """
    previous, waiting = np.full(len(frames), -1), np.empty(0, int)
    grown, velocity = boxes + np.array([-2.0, -2, 2, 2]), np.tile(steps[:, :2] + steps[:, 2:], 2)
    for nodes in frame_slices(frames):
        age = frames[nodes.start] - frames[waiting]
        waiting, age = waiting[age <= PATIENCE], age[age <= PATIENCE, None]
        fit = box_iou(grown[waiting] + age * velocity[waiting], grown[nodes])
        fit = np.where(fit > _LEAST_IOU, fit * 0.9**age, 0)
        old, new = linear_sum_assignment(fit, maximize=True)
        old, new = old[fit[old, new] > 0], new[fit[old, new] > 0]
        previous[nodes.start + new] = waiting[old]
        waiting = np.concatenate([np.delete(waiting, old), np.arange(nodes.start, nodes.stop)])
    return previous


def track_ids(previous: np.ndarray) -> np.ndarray:
    """Each node's track, counted from 0 in order of first appearance."""
    first = np.where(previous < 0, np.arange(len(previous)), previous)
    while ((further := first[first]) != first).any():
        first = further
    return (np.cumsum(previous < 0) - 1)[first]
