"""Instances from motion alone: the blobs that the proposer finds. It needs no download and no GPU."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from graphmod.instances import Instance, components
from graphmod.motion.clip import Clip, Motion

_LEAST_AREA, _MOST_BLOBS, _EDGE = 6, 100, 5
_LIKELY, _POSSIBLE = 0.0, -1.5


def blobs(logits: np.ndarray) -> list[Instance]:
    """Disjoint blobs of a log-logits image: the likely ones, and faint ones that the graph may yet accept."""
    found = components(logits > _LIKELY, _LEAST_AREA)
    for faint in components(logits > _POSSIBLE, 3 * _LEAST_AREA):
        if np.count_nonzero(logits[faint.window][faint.mask] > _LIKELY) < _LEAST_AREA:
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
