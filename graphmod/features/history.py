"""What a node's track did before and after it. One frame cannot tell a stopped object from a parked one."""

import numpy as np

from graphmod.features.columns import FOLLOWED, FRAME_COLUMNS, VECTOR_COLUMNS, split_stored
from graphmod.store.nodes import Nodes

_NEAR = 8
"""Nodes of a track on each side that count as near."""


def with_history(nodes: Nodes, tracks: np.ndarray) -> np.ndarray:
    """One video's vectors, float32 (nodes, len(VECTOR_COLUMNS)), from its stored features and each node's track."""
    vectors = np.empty((len(tracks), len(VECTOR_COLUMNS)), np.float32)
    if not len(tracks):
        return vectors
    vectors[:, : len(FRAME_COLUMNS)] = split_stored(nodes.features)[0]
    order = np.argsort(tracks, kind="stable")
    columns = _track_columns(nodes, order, vectors[order, : len(FRAME_COLUMNS)], tracks[order])
    for name, values in columns.items():
        vectors[order, VECTOR_COLUMNS.index(name)] = values
    return vectors


def _track_columns(nodes: Nodes, order: np.ndarray, features: np.ndarray, tracks: np.ndarray) -> dict[str, np.ndarray]:
    """`TRACK_TABLE` for the nodes in `order`, which puts each track's together and in time order."""
    _, starts, track = np.unique(tracks, return_index=True, return_inverse=True)
    at = np.arange(len(order))
    first, end = starts[track], np.append(starts[1:], len(order))[track]
    low, high = np.maximum(first, at - _NEAR), np.minimum(end, at + _NEAR + 1)

    def total(values: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        running = np.insert(np.cumsum(values, axis=0, dtype=np.float64), 0, 0, axis=0)
        return running[stop] - running[start]

    def extent(shifts: np.ndarray) -> np.ndarray:
        """The diagonal of the box around each track's path."""
        place = total(shifts, first, at + 1)
        return np.hypot(*(np.maximum.reduceat(place, starts) - np.minimum.reduceat(place, starts)).T)[track]

    columns = {}
    for name in FOLLOWED:
        values = features[:, FRAME_COLUMNS.index(name)]
        columns[f"{name}_near"] = near = total(values, low, high) / (high - low)
        columns[f"{name}_track"] = total(values, first, end) / (end - first)
        columns[f"{name}_peak"] = np.maximum.reduceat(near, starts)[track]
    boxes, frames, times = nodes.boxes[order].astype(np.float64), nodes.frames[order], nodes.times[order]
    size = np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(1))[:, None]
    # How each side of the box moved since the track's last node, less what the camera explains.
    camera = np.roll(nodes.steps[order, :2], 1, axis=0) * np.diff(frames, prepend=0)[:, None]
    moved = (np.diff(boxes, axis=0, prepend=boxes[:1]) - np.tile(camera, 2)) * (at > first)[:, None]
    shift, reshaped = (moved[:, :2] + moved[:, 2:]) / 2, np.abs(moved[:, :2] - moved[:, 2:]) / size
    travel, path = np.hypot(*total(shift / size, low, high).T), total(np.hypot(*(shift / size).T), low, high)
    width, own_size = (nodes.size[0] * nodes.size[1]) ** 0.5, features[:, FRAME_COLUMNS.index("size")]
    return columns | {
        "near_length": np.log(high - low),
        "track_length": np.log(np.minimum(end - first, 60)),
        "near_travel": np.log(0.05 + travel),
        "track_travel": np.log(0.05 + np.minimum(extent(shift / size), 5)),
        "straightness": travel / (path + 0.05),
        "unsteadiness": np.log(0.02 + total(reshaped.sum(1), low, high) / (high - low)),
        "track_seconds": np.log(0.05 + np.minimum(times[end - 1] - times[first], 10)),
        "frame_travel": np.log(0.005 + np.minimum(extent(shift) / width, 1)),
        "progress": extent(shift) / (total(np.hypot(*shift.T), first, end) + 0.01 * width),
        "near_seen": (high - low) / (frames[high - 1] - frames[low] + 1),
        "size_over_track": own_size - total(own_size, first, end) / (end - first),
    }
