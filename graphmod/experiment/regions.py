"""From node scores to exact pixel counts, without drawing a mask.

A region is the set of pixels covered by the same nodes. All its pixels are moving or static together, so a
solve's counts are a sparse product with each region's moving and static pixels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from graphmod.experiment.metrics import Counts
from graphmod.instances import Instance
from graphmod.video.truth import MOVING, scored


def frame_regions(instances: Sequence[Instance], truth: np.ndarray) -> list[tuple[tuple[int, ...], int, int]]:
    """A frame's regions as (covering instances, moving pixels, static pixels). The first is the uncovered one."""
    ids = np.zeros(truth.shape, np.int32)
    covers: list[tuple[int, ...]] = [()]
    for number, instance in enumerate(instances):
        window = ids[instance.window]
        before = window[instance.mask]
        touched = np.bincount(before) > 0
        window[instance.mask] = (len(covers) - 1 + np.cumsum(touched))[before]
        covers += [(*covers[region], number) for region in np.flatnonzero(touched)]
    moving, valid, covered = truth == MOVING, scored(truth), ids > 0
    hits, totals = (np.bincount(ids[pixels & covered], minlength=len(covers)) for pixels in (moving, valid))
    hits[0], totals[0] = np.count_nonzero(moving) - hits.sum(), np.count_nonzero(valid) - totals.sum()
    return [
        (covers[at], int(hits[at]), int(totals[at] - hits[at])) for at in range(len(covers)) if totals[at] or not at
    ]


@dataclass(frozen=True)
class Regions:
    """The regions of one video."""

    cover: sp.csr_array
    """(regions, nodes): 1 where a node covers a region."""
    pixels: np.ndarray
    """(regions, 2): moving and static pixels."""

    def counts(self, moving: np.ndarray) -> np.ndarray:
        """TP, FP, FN and TN, (solves, 4), for booleans of shape (nodes, solves)."""
        marked = ((self.cover @ moving.astype(np.int32) > 0).T @ self.pixels.astype(np.float64)).astype(np.int64)
        return np.hstack([marked, self.pixels.sum(0) - marked])

    def f_measures(self, scores: np.ndarray) -> list[float]:
        """The pixel F of each column of (nodes, solves) scores."""
        return [Counts(*row).metrics()["f_measure"] for row in self.counts(scores > 0).tolist()]

    def f_measure(self, scores: np.ndarray) -> float:
        """The F of one solve's node scores."""
        return self.f_measures(scores[:, None])[0]

    @property
    def node_pixels(self) -> np.ndarray:
        """(nodes, 2): the moving and static pixels under each node."""
        return self.cover.T @ self.pixels

    def ceiling(self) -> float:
        """The F of keeping the nodes that lie mostly on moving pixels, at the share that suits this video best."""
        moving, static = self.node_pixels.T
        keep = moving[:, None] > np.linspace(0.1, 0.9, 17) * (moving + static)[:, None]
        return max(self.f_measures(keep))
