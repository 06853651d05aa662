"""From node tables to node vectors and the edges between them."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from graphmod.graph.history import with_history
from graphmod.graph.tracks import follow, frame_slices, track_ids
from graphmod.instances import box_iou
from graphmod.store.nodes import Nodes

_OVERLAP = 0.4


@dataclass(frozen=True)
class Followed:
    """One video's nodes with their tracks."""

    nodes: Nodes
    previous: np.ndarray
    tracks: np.ndarray
    vectors: np.ndarray
    """The invariant features and each track's history."""

    @classmethod
    def of(cls, nodes: Nodes) -> "Followed":
        previous = follow(nodes.frames, nodes.boxes, nodes.steps)
        tracks = track_ids(previous)
        return cls(nodes, previous, tracks, with_history(nodes.features, nodes.frames, nodes.boxes, nodes.steps, tracks))

    def edges(self, track: float, overlap: float) -> sp.csr_array:
        """Edges of weight `track` between a track's consecutive nodes, and `overlap` between a frame's twins."""
        later = np.flatnonzero(self.previous >= 0)
        areas = (self.nodes.boxes[:, 2:] - self.nodes.boxes[:, :2]).prod(1).astype(np.float32)
        ratio = areas[later] / areas[self.previous[later]]
        parts = [(self.previous[later], later, track * np.minimum(ratio, 1 / ratio))]
        for rows in frame_slices(self.nodes.frames) if overlap else ():
            fit = np.triu(box_iou(self.nodes.boxes[rows], self.nodes.boxes[rows]), 1)
            first, second = np.nonzero(fit > _OVERLAP)
            parts.append((first + rows.start, second + rows.start, overlap * fit[first, second]))
        source, target, weight = (np.concatenate(column) for column in zip(*parts, strict=True))
        upper = sp.csr_array((weight.astype(np.float32), (source, target)), (len(areas),) * 2)
        return upper + upper.T


def standardise(vectors: np.ndarray) -> np.ndarray:
    """Columns at zero mean and unit variance, with outliers capped. No label takes part."""
    if not len(vectors):
        return vectors
    return np.clip((vectors - vectors.mean(0)) / np.maximum(vectors.std(0), 1e-3), -4, 4)
