"""Instances from motion alone: the blobs that the proposer finds. It needs no download and no GPU."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from graphmod.instances import Instance, components
from graphmod.motion.clip import Clip, Motion

_LIKELY, _POSSIBLE = 0.0, -1.5
"""Logits above which a pixel belongs to a blob, or to a faint one."""
_LEAST_FAINT_AREA = 4
"""A likely blob may be one pixel, which is all that a distant bird covers at the working size."""
_MOST_BLOBS = 100
_EDGE = 5
"""A blob that lies mostly within this many pixels of the frame's edge is dropped."""


def blobs(logits: np.ndarray) -> list[Instance]:
    """Disjoint blobs of an image of logits: the likely ones, and faint ones that the graph may yet accept."""
    found = components(logits > _LIKELY)
    for faint in components(logits > _POSSIBLE, _LEAST_FAINT_AREA):
        likely = np.count_nonzero(logits[faint.window][faint.mask] > _LIKELY)
        if not likely:
            found.append(faint)
    # Many cameras leave a dark line along an edge, and aligning frames turns it into a sliver of change.
    inner = np.zeros(logits.shape, bool)
    inner[_EDGE:-_EDGE, _EDGE:-_EDGE] = True
    found = [blob for blob in found if np.count_nonzero(inner[blob.window] & blob.mask) > 0.3 * blob.area]
    found = sorted(found, key=lambda blob: -blob.area)[:_MOST_BLOBS]
    return [replace(blob, score=float(1 / (1 + np.exp(-logits[blob.window][blob.mask].mean())))) for blob in found]


class MotionSegmenter:
    def segment(self, clip: Clip, motions: Iterator[Motion]) -> Iterator[list[Instance]]:
        for logits in (motion.logits for motion in motions):
            yield [blob.rescaled(logits.shape, clip.size) for blob in blobs(logits)]
