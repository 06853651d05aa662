"""What a node's track did before and after it. One frame cannot tell a stopped object from a parked one."""

import numpy as np

from graphmod.features.invariant import NAMES as FRAME_NAMES

_FOLLOWED = ("odds", "share_likely", "long_over_ring", "change_over_ring", "flow_apart", "outline_over_backdrop")
_COLUMNS = [FRAME_NAMES.index(name) for name in _FOLLOWED]
_NEAR = 8
NAMES = (
    *FRAME_NAMES,
    *(f"{name}_{span}" for span in ("near", "track", "peak") for name in _FOLLOWED),
    *("near_length", "track_length", "near_travel", "track_travel", "straightness", "unsteadiness"),
)
"""The columns of a node's vector: its frame's features, then its track's."""


def with_history(
    features: np.ndarray, frames: np.ndarray, boxes: np.ndarray, steps: np.ndarray, tracks: np.ndarray
) -> np.ndarray:
    """One video's invariant features with the track columns added: float32 (nodes, len(NAMES))."""
    vectors = np.empty((len(features), len(NAMES)), np.float32)
    if not len(features):
        return vectors
    order = np.argsort(tracks, kind="stable")
    track, at = tracks[order], np.arange(len(order))
    starts = np.flatnonzero(np.diff(track, prepend=-1))
    first, end = starts[track], np.append(starts[1:], len(order))[track]
    low, high = np.maximum(first, at - _NEAR), np.minimum(end, at + _NEAR + 1)

    def total(values: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        running = np.vstack([np.zeros(values.shape[1]), np.cumsum(values, axis=0, dtype=np.float64)])
        return running[stop] - running[start]

    values, box = features[order][:, _COLUMNS], boxes[order].astype(np.float64)
    near = total(values, low, high) / (high - low)[:, None]
    whole = total(values, first, end) / (end - first)[:, None]
    size = np.sqrt((box[:, 2:] - box[:, :2]).prod(1))
    # How the box moved since the last node, in units of its own size, less what the camera explains.
    elapsed = np.diff(frames[order], prepend=0)[:, None]
    moved = np.diff(box, axis=0, prepend=box[:1]) - np.tile(np.roll(steps[order, :2], 1, axis=0) * elapsed, 2)
    moved = moved / size[:, None] * (at > first)[:, None]
    shift = (moved[:, :2] + moved[:, 2:]) / 2
    place = total(shift, first, at + 1)
    reach = np.hypot(*(np.maximum.reduceat(place, starts) - np.minimum.reduceat(place, starts)).T)[track]
    travel = np.hypot(*total(shift, low, high).T)
    path, wobble = total(np.c_[np.hypot(*shift.T), np.abs(moved[:, :2] - moved[:, 2:]).sum(1)], low, high).T
    vectors[:, : len(FRAME_NAMES)] = features
    vectors[order, len(FRAME_NAMES) :] = np.c_[
        near,
        whole,
        np.maximum.reduceat(near, starts)[track],
        np.log(high - low),
        np.log(np.minimum(end - first, 60)),
        np.log(0.05 + travel),
        np.log(0.05 + np.minimum(reach, 5)),
        travel / (path + 0.05),
        np.log(0.02 + wobble / (high - low)),
    ]
    return vectors
