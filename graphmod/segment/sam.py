"""Instances from a detector's boxes and from motion, cut out by SAM 2 on key frames and carried between them."""

from collections.abc import Iterator, Sequence
from itertools import islice

import cv2
import numpy as np

from graphmod.device import pick_device
from graphmod.errors import GraphmodError
from graphmod.instances import REMAINDER, UNNAMED, Instance, components
from graphmod.motion.clip import Clip
from graphmod.motion.cues import working_size
from graphmod.segment.carrying import Flows, blend, doubt
from graphmod.segment.cutting import Cut, cut, prompts
from graphmod.segment.motion import blobs
from graphmod.segment.networks import DETECTOR, SAM, Detection, Detector, Sam

_PIXELS = 640 * 480
"""Frames are cut and carried at no more than this, and the detector sees them at this."""
_BATCH = 4
_TINY = 0.003
"""Under this share of the frame, a motion blob is often a better outline than SAM's cut of its box."""
_DOUBT, _CREDIT = 0.2, 6
"""Two cuts in this much doubt get a fresh one between them. A clip starts with a few, and earns one per key."""


class SamSegmenter:
    def __init__(
        self,
        detector: str = DETECTOR,
        sam: str = SAM,
        interval: int = 8,
        side: int = 448,
        threshold: float = 0.5,
        device: str = "auto",
    ) -> None:
        """Models by name or folder, frames between keys, SAM's input size and the detector's least score."""
        if not (1 <= interval <= 16 and side >= 128 and side % 64 == 0):
            raise GraphmodError("setting segmenter_options: interval runs from 1 to 16, and side is a multiple of 64")
        self._detector, self._sam = Detector(detector, pick_device(device), _PIXELS), Sam(sam, pick_device(device))
        self._interval, self._side, self._threshold = interval, side, threshold

    def segment(self, clip: Clip) -> Iterator[list[Instance]]:
        size = working_size(clip.size, _PIXELS)
        self._credit, last, index = _CREDIT, None, clip.indices.start
        for frames, detections in self._stretches(clip.frames.read(clip.timeline, clip.indices, size)):
            logits = [cv2.resize(clip.motion(index + at).logits, size[::-1]) for at in range(len(frames))]
            if last is None:
                cuts = [self._cut(frames[0], detections, [], logits[0])]
            else:
                flows, end = Flows(frames), len(frames) - 1
                key = self._cut(frames[end], detections, flows.carry(last, 0, end)[end].cut.instances(), logits[end])
                self._credit += 1
                cuts = [*self._between(flows, logits, (0, last), (end, key)), key]
            for one, evidence in zip(cuts, logits[-len(cuts) :], strict=True):
                yield [instance.rescaled(size, clip.size) for instance in _with_motion(one.instances(), evidence)]
            last, index = cuts[-1], index + len(frames) - 1

    def _stretches(self, frames: Iterator[np.ndarray]) -> Iterator[tuple[list[np.ndarray], list[Detection]]]:
        """The first frame, then the frames from each key to the next, each time with the last one's detections."""
        batch = [[next(frames)]]
        previous = batch[0][0]
        while True:
            while len(batch) < _BATCH and (fresh := list(islice(frames, self._interval))):
                batch.append([previous, *fresh])
                previous = fresh[-1]
            if not batch:
                return
            yield from zip(batch, self._detector([stretch[-1] for stretch in batch], self._threshold), strict=True)
            batch = []

    def _cut(
        self, frame: np.ndarray, found: Sequence[Detection], carried: Sequence[Instance], logits: np.ndarray
    ) -> Cut:
        return cut(self._sam, frame, prompts(found, carried, logits), self._side)

    def _between(
        self, flows: Flows, logits: list[np.ndarray], first: tuple[int, Cut], last: tuple[int, Cut]
    ) -> list[Cut]:
        """The cuts of the frames strictly between two cut ones."""
        (start, opening), (stop, closing) = first, last
        if stop - start < 2:
            return []
        ahead, behind = flows.carry(opening, start, stop - 1), flows.carry(closing, stop, start + 1)
        at, whole = (start + stop) // 2, stop - start == len(logits) - 1
        if (
            stop - start > 2
            and self._credit > (0 if whole else 1)
            and doubt(ahead[at], behind[at], logits[at]) > _DOUBT
        ):
            self._credit -= 1
            known = blend(ahead[at], behind[at], logits[at]).instances()
            boxes = [(np.array(one.box, float), one.score, one.category) for one in known if one.category != UNNAMED]
            middle = at, self._cut(flows.frames[at], boxes, [], logits[at])
            return [
                *self._between(flows, logits, first, middle),
                middle[1],
                *self._between(flows, logits, middle, last),
            ]
        return [blend(ahead[at], behind[at], logits[at]) for at in range(start + 1, stop)]


def _with_motion(objects: list[Instance], logits: np.ndarray) -> list[Instance]:
    """The objects, and what motion says otherwise. The graph decides which of them to believe.

    A blob is kept whole unless a cut-out object explains it. Otherwise what sticks out is kept (a missed limb, or only
    a shadow), and so is the moving core of an object that is mostly still (a boat cut out with its wake).
    """
    explained, found = np.zeros(logits.shape, bool), list(objects)
    for one in objects:
        evidence = logits[one.window]
        if (evidence[one.mask] > -1.5).mean() > 0.3 and (one.category != UNNAMED or one.area > _TINY * logits.size):
            explained[one.window] |= one.mask
            if (core := one.mask & (evidence > -0.5)).any() and core.sum() < 0.6 * one.area:
                found.append(Instance.from_mask(core, 0.5, "", one.box[:2]))
    for blob in blobs(logits):
        covered = explained[blob.window]
        if np.count_nonzero(covered & blob.mask) < 0.1 * blob.area:
            found.append(blob)
            continue
        rest = cv2.morphologyEx((blob.mask & ~covered).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        for part in components(rest > 0, 20 + blob.area // 100):
            left, top = blob.box[0] + part.box[0], blob.box[1] + part.box[1]
            found.append(Instance.from_mask(part.mask, blob.score, REMAINDER, (left, top)))
    return found
