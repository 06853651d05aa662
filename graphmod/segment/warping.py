"""Warp the segmentations of two key frames to the frames between them, along optical flow.

`logits` are always the motion proposer's, as a float32 image of the frame's size.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from graphmod.segment.key_frames import MAYBE_MOVING, Segmentation

_GREY_ERROR = 8
"""A warped pixel that differs from the frame by this many grey levels, well above noise, gets half the weight."""
_PROPOSER_WEIGHT = np.float32(0.04)
"""A third of the weight of a perfect warp over 8 frames: the proposer decides only where both warps fail."""


@dataclass(frozen=True)
class Warped:
    """A key frame's segmentation, moved to another frame."""

    segmentation: Segmentation
    weight: np.ndarray
    """float32 image: high where the key frame is near and its pixel looks like this frame's."""


class Flows:
    """Dense (DIS) flow between neighbouring uint8 RGB frames, from one key frame to the next. Each is computed once."""

    def __init__(self, frames: Sequence[np.ndarray]) -> None:
        self.frames, self._grey = frames, [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]
        height, width = self._grey[0].shape
        self._grid = np.dstack(np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)))
        self._dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._dis.setFinestScale(int(height * width > 150_000))  # Half size is enough above about 450x340.
        self._dis.setVariationalRefinementIterations(2)
        self._flows: dict[tuple[int, int], np.ndarray] = {}

    def warp(self, key: Segmentation, start: int, stop: int) -> dict[int, Warped]:
        """The segmentation of frame `start` in each frame up to and including `stop`, forwards or backwards."""
        step, offset, warped = 1 if stop > start else -1, np.zeros_like(self._grid), {}
        for at in range(start + step, stop + step, step):
            if not key.objects:  # Nothing to move, so no flow is needed. An empty key counts as a middling match.
                warped[at] = Warped(key, np.full(key.ids.shape, 0.3 / abs(at - start), np.float32))
                continue
            if (pair := (at, at - step)) not in self._flows:
                self._flows[pair] = self._dis.calc(self._grey[at], self._grey[at - step], None)
            offset = self._flows[pair] + _sample(offset, self._grid + self._flows[pair])  # Back to the key frame.
            where = self._grid + offset
            error = cv2.blur(cv2.absdiff(_sample(self._grey[start], where), self._grey[at]).astype(np.float32), (3, 3))
            ids, probability = _sample(key.ids, where, cv2.INTER_NEAREST), _sample(key.probability, where)
            weight = 1 / (abs(at - start) * (1 + np.square(error / _GREY_ERROR)))
            warped[at] = Warped(Segmentation(ids, probability, key.objects), weight)
        return warped


def _sample(image: np.ndarray, where: np.ndarray, how: int = cv2.INTER_LINEAR) -> np.ndarray:
    return cv2.remap(image, where, None, how, borderMode=cv2.BORDER_REPLICATE)


def disagreement(first: Warped, second: Warped, logits: np.ndarray) -> float:
    """How much of what moves the two directions disagree on, or both miss, from 0 to 1.

    Missed pixels are those that the proposer is sure of. 40 pixels are added below the line, so specks count little.
    """
    a, b = first.segmentation.probability > 0.5, second.segmentation.probability > 0.5
    near = cv2.dilate((logits > MAYBE_MOVING).view(np.uint8), None, iterations=3) > 0
    missed = cv2.erode(((logits > 2) & ~a & ~b).view(np.uint8), None).sum()
    return float((np.count_nonzero((a ^ b) & near) + missed) / (np.count_nonzero((a | b) & near) + missed + 40))


def blend(first: Warped, second: Warped, logits: np.ndarray) -> Segmentation:
    """The weighted mean of both directions and the proposer. The proposer adds no pixel that both warps rule out."""
    a, b = first.segmentation, second.segmentation
    both, shape = (a.probability > 0.5) & (b.probability > 0.5), (len(a.objects) + 1, len(b.objects) + 1)
    shared = np.bincount(np.ravel_multi_index((a.ids[both], b.ids[both]), shape), None, np.prod(shape)).reshape(shape)
    areas = np.bincount(b.ids[b.probability > 0.5], minlength=shape[1])
    # An object of the second becomes the one of the first that it lies on most, if that is 30% of it, or a new one.
    renamed = np.where(shared.max(0) > 0.3 * areas, shared.argmax(0), np.arange(shape[1]) + len(a.objects))
    renamed[0] = 0
    left, right = first.weight * a.probability, second.weight * b.probability
    mean = (left + right + _PROPOSER_WEIGHT / (1 + np.exp(-logits))) / (first.weight + second.weight + _PROPOSER_WEIGHT)
    mean *= np.maximum(a.probability, b.probability) > 0.02
    return Segmentation(np.where(left >= right, a.ids, renamed.astype(np.uint8)[b.ids]), mean, a.objects + b.objects)
