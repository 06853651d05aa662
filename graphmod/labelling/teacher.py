"""Choose what to ask about in one video."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from graphmod.detection.classify import Field

PIECE = 64
"""Most nodes of a track that one answer covers: what a short loop can show."""
_DOUBT = 0.03
"""How likely even a sure score is to be wrong."""


class Teacher:
    def __init__(self, field: Field) -> None:
        self.field, tracks = field, field.video.tracks
        order = np.argsort(tracks, kind="stable")
        place = np.arange(len(order)) - np.searchsorted(tracks[order], tracks[order])
        self.pieces = np.empty(len(order), int)
        """Each node's piece of track."""
        self.pieces[order] = np.cumsum(place % PIECE == 0) - 1
        boxes = field.video.nodes.boxes
        self._areas = (boxes[:, 2:] - boxes[:, :2]).prod(1).astype(float)

    def piece_of(self, node: int) -> np.ndarray:
        return np.flatnonzero(self.pieces == self.pieces[node])

    @cached_property
    def _influence(self) -> sp.csr_array:
        """(nodes, pieces): the share of each node's edges that lead into each piece."""
        count = len(self.pieces)
        weights = self.field.weights[:count, :count]
        members = sp.csr_array((np.ones(count, np.float32), (np.arange(count), self.pieces)))
        return sp.diags_array(1 / (weights.sum(1) + 0.1)) @ weights @ members + members

    def question(self, scores: np.ndarray, settled: np.ndarray) -> tuple[float, np.ndarray]:
        """The piece whose answer should put most pixels right, itself and in nodes like it, and that number.

        `settled` marks nodes that were answered or skipped. With none left, the piece is empty.
        """
        if settled.all():
            return 0.0, np.empty(0, int)
        risk = self._areas * ((1 - np.abs(scores)) / 2 + _DOUBT) * ~settled
        value = risk @ self._influence
        value[np.bincount(self.pieces, settled) > np.bincount(self.pieces) / 2] = 0
        return float(value.max()), np.flatnonzero((self.pieces == value.argmax()) & (value.max() > 0))
