"""From node tables to node vectors and the edges between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from graphmod.config import GraphConfig
from graphmod.features.columns import split_stored
from graphmod.features.history import with_history
from graphmod.features.sets import LEARNED, WIDTHS
from graphmod.graph.relations import relations
from graphmod.graph.weights import gaussian_graph
from graphmod.instances import box_iou
from graphmod.store.nodes import Nodes
from graphmod.track.tracker import frame_slices

_OVERLAP = 0.4
"""Instances of a frame whose boxes have this IoU are two outlines of one thing."""


@dataclass(frozen=True)
class TrackedNodes:
    """One video's nodes with their tracks."""

    nodes: Nodes
    tracks: np.ndarray
    vectors: np.ndarray
    """float32 (nodes, columns): what learners read. With invariant features, that includes each track's history."""
    columns: Sequence[str]
    appearance: np.ndarray
    """float32 (nodes, any): what each looks like. The paper's features have no such columns."""

    @classmethod
    def of(cls, nodes: Nodes, tracks: np.ndarray) -> "TrackedNodes":
        """The nodes may be a part of a video, so their `tracks` are counted from 0 again."""
        tracks = np.unique(tracks, return_inverse=True)[1]
        if nodes.features.shape[1] == WIDTHS["paper"]:
            return cls(nodes, tracks, nodes.features, LEARNED["paper"], nodes.features[:, :0])
        appearance = np.nan_to_num(split_stored(nodes.features)[1])
        return cls(nodes, tracks, with_history(nodes, tracks), LEARNED["invariant"], appearance)

    @cached_property
    def relations(self) -> list[sp.csr_array]:
        """The edges that the portable model reads."""
        return relations(self.nodes, self.tracks, self.appearance)

    def edges(self, track: float, overlap: float = 0) -> sp.csr_array:
        """Edges of weight `track` between a track's consecutive nodes, and `overlap` between a frame's twins."""
        order = np.argsort(self.tracks, kind="stable")
        linked = np.flatnonzero(np.diff(self.tracks[order]) == 0)
        earlier, later = order[linked], order[linked + 1]
        areas = (self.nodes.boxes[:, 2:] - self.nodes.boxes[:, :2]).prod(1).astype(np.float32)
        ratio = areas[later] / areas[earlier]
        parts = [(earlier, later, track * np.minimum(ratio, 1 / ratio))]
        for rows in frame_slices(self.nodes.frames) if overlap else ():
            fit = np.triu(box_iou(self.nodes.boxes[rows], self.nodes.boxes[rows]), 1)
            first, second = np.nonzero(fit > _OVERLAP)
            parts.append((first + rows.start, second + rows.start, overlap * fit[first, second]))
        source, target, weight = (np.concatenate(column) for column in zip(*parts, strict=True))
        upper = sp.csr_array((weight.astype(np.float32), (source, target)), (len(areas),) * 2)
        return upper + upper.T


def joined(
    indices: np.ndarray, distances: np.ndarray, videos: Sequence[TrackedNodes], config: GraphConfig
) -> sp.csr_array:
    """Neighbour edges, plus the track and overlap edges of `videos`, which hold all the nodes or none."""
    weights = gaussian_graph(indices, distances)
    links = [video.edges(config.track_weight, config.overlap_weight) for video in videos]
    return weights + sp.block_diag(links, format="csr") if links else weights


def standardise(vectors: np.ndarray) -> np.ndarray:
    """Columns at zero mean and unit variance, with outliers capped. No label takes part."""
    if not len(vectors):
        return vectors
    vectors = np.nan_to_num(vectors)  # Columns that an older workspace lacks.
    return np.clip((vectors - vectors.mean(0)) / np.maximum(vectors.std(0), 1e-3), -4, 4)
