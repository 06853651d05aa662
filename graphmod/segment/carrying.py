"""Carry the cuts of two key frames to the frames between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from graphmod.segment.cutting import Cut


@dataclass(frozen=True)
class Carried:
    cut: Cut
    trust: np.ndarray
    """float32 image: high where the key frame is near and its pixel looks like this frame's."""


class Flows:
    """Dense flow between neighbouring frames of one stretch, each computed once."""

    def __init__(self, frames: Sequence[np.ndarray]) -> None:
        self.frames = frames
        self._grey = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]
        height, width = self._grey[0].shape
        self._grid = np.dstack(np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)))
        self._dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._dis.setFinestScale(int(height * width > 150_000))
        self._dis.setVariationalRefinementIterations(2)
        self._known: dict[tuple[int, int], np.ndarray] = {}

    def carry(self, cut: Cut, start: int, stop: int) -> dict[int, Carried]:
        """The cut of frame `start` in each frame up to and including `stop`, forwards or backwards."""
        step, origin, carried = 1 if stop > start else -1, np.zeros_like(self._grid), {}
        for at in range(start + step, stop + step, step):
            if not cut.objects:
                carried[at] = Carried(cut, np.full(cut.chance.shape, 0.3 / abs(at - start), np.float32))
                continue
            flow = self._flow(at, at - step)
            origin = flow + _sample(origin, self._grid + flow)
            where = self._grid + origin
            error = cv2.blur(cv2.absdiff(_sample(self._grey[start], where), self._grey[at]).astype(np.float32), (3, 3))
            moved = Cut(_sample(cut.owners, where, cv2.INTER_NEAREST), _sample(cut.chance, where), cut.objects)
            carried[at] = Carried(moved, 1 / (abs(at - start) * (1 + np.square(error / 8))))
        return carried

    def _flow(self, source: int, target: int) -> np.ndarray:
        if (source, target) not in self._known:
            self._known[source, target] = self._dis.calc(self._grey[source], self._grey[target], None)
        return self._known[source, target]


def _sample(image: np.ndarray, where: np.ndarray, how: int = cv2.INTER_LINEAR) -> np.ndarray:
    return cv2.remap(image, where, None, how, borderMode=cv2.BORDER_REPLICATE)


def doubt(first: Carried, second: Carried, logits: np.ndarray) -> float:
    """How much of what moves the two directions disagree on, or both miss, from 0 to 1."""
    a, b = first.cut.chance > 0.5, second.cut.chance > 0.5
    near = cv2.dilate((logits > -1).view(np.uint8), None, iterations=3) > 0
    missed = cv2.erode(((logits > 2) & ~a & ~b).view(np.uint8), None).sum()
    return float((np.count_nonzero((a ^ b) & near) + missed) / (np.count_nonzero((a | b) & near) + missed + 40))


def blend(first: Carried, second: Carried, logits: np.ndarray) -> Cut:
    """One cut from both directions. Where neither can be trusted, the proposer decides."""
    a, b = first.cut, second.cut
    both = (a.chance > 0.5) & (b.chance > 0.5)
    shape = len(a.objects) + 1, len(b.objects) + 1
    shared = np.bincount(a.owners[both].astype(int) * shape[1] + b.owners[both], minlength=shape[0] * shape[1]).reshape(
        shape
    )
    areas = np.bincount(b.owners[b.chance > 0.5], minlength=shape[1])
    # An object of the second cut becomes the one of the first that it mostly lies on, or else a new one.
    names = np.where(shared.max(0) > 0.3 * areas, shared.argmax(0), np.arange(shape[1]) + len(a.objects)).astype(
        np.uint8
    )
    names[0] = 0
    left, right, fallback = first.trust * a.chance, second.trust * b.chance, np.float32(0.04)
    chance = (left + right + fallback / (1 + np.exp(-logits))) / (first.trust + second.trust + fallback)
    chance *= np.maximum(a.chance, b.chance) > 0.02
    return Cut(np.where(left >= right, a.owners, names[b.owners]), chance, a.objects + b.objects)
