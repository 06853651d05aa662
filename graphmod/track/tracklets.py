"""Tracks cut into short, uniform tracklets: the unit that a person answers for."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

LONGEST = 100
"""Most nodes in a piece: what a short loop can show."""
_JUMP = 0.8
"""A change in log area above this is usually a merge or a split, so another piece begins."""


@dataclass(frozen=True)
class Tracklets:
    ids: np.ndarray
    """Each node's piece."""
    areas: np.ndarray
    """Each node's box area."""
    links: sp.csr_array
    """(tracklets, tracklets): 1 between consecutive tracklets of a track."""

    @classmethod
    def of(cls, tracks: np.ndarray, boxes: np.ndarray, moving: np.ndarray) -> "Tracklets":
        """A piece also ends where its nodes' class, `moving`, changes."""
        order = np.argsort(tracks, kind="stable")
        areas, tracks = (boxes[:, 2:] - boxes[:, :2]).prod(1).astype(float), tracks[order]
        place = np.arange(len(order)) - np.searchsorted(tracks, tracks)
        starts = place % LONGEST == 0
        starts[1:] |= np.diff(moving[order]) | (np.abs(np.diff(np.log(areas[order]))) > _JUMP)
        ids = np.empty(len(order), int)
        ids[order] = np.cumsum(starts) - 1
        later = ids[order][starts & (place > 0)]
        links = sp.csr_array((np.ones(len(later)), (later - 1, later)), (starts.sum(),) * 2)
        return cls(ids, areas, links + links.T)

    def __len__(self) -> int:
        return self.links.shape[0]

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Each piece's mean of its nodes' values, weighted by area."""
        shares = self.areas / np.bincount(self.ids, self.areas)[self.ids]
        return sp.csr_array((shares, (self.ids, np.arange(len(shares)))), (len(self), len(shares))) @ values
