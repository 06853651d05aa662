"""Instances from a detector's boxes and from motion, outlined by SAM 2 on key frames and warped between them."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

import cv2
import numpy as np

from graphmod.device import in_fitting_batches, pick_device
from graphmod.errors import GraphmodError
from graphmod.instances import REMAINDER, UNNAMED, Instance, components
from graphmod.motion.clip import Clip, Motion
from graphmod.motion.cues import working_size
from graphmod.segment.key_frames import Segmentation, prompts, segment_key
from graphmod.segment.motion import blobs
from graphmod.segment.networks import DETECTOR, SAM, BoxDetector, Detection, Sam
from graphmod.segment.warping import Flows, blend, disagreement

Key = tuple[int, Segmentation]
"""A segmented frame's place in its stretch, and its segmentation."""
_PIXELS = 640 * 480
"""Frames are segmented and warped at no more than this, and the detector sees them at this."""
_BATCH = 4
"""Key frames that the detector sees at once."""
_TINY = 0.003
"""Under this share of the frame, a motion blob is often a better outline than SAM's."""
_MOST_DISAGREEMENT = 0.2
"""Where two keys' warps disagree by more, the frame halfway is segmented afresh."""
_EXTRA_KEYS = 6
"""A clip may start with this many such frames, and earns one more per key. So SAM runs at most about twice as often."""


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
        self._detector, self._sam = BoxDetector(detector, pick_device(device), _PIXELS), Sam(sam, pick_device(device))
        self._interval, self._side, self._threshold = interval, side, threshold

    def segment(self, clip: Clip, motions: Iterator[Motion]) -> Iterator[list[Instance]]:
        size = working_size(clip.size, _PIXELS)
        self._extra_keys, last = _EXTRA_KEYS, None
        logits: list[np.ndarray] = []
        for frames, detections in self._stretches(clip.frames.read(clip.timeline, clip.indices, size)):
            logits = logits[-1:]  # A stretch begins with the frame that ended the one before.
            logits += [cv2.resize(next(motions).logits, size[::-1]) for _ in frames[len(logits) :]]
            if last is None:
                segmented = [self._key(frames[0], detections, [], logits[0])]
            else:
                flows, end = Flows(frames), len(frames) - 1
                known = flows.warp(last, 0, end)[end].segmentation.instances()
                key = self._key(frames[end], detections, known, logits[end])
                self._extra_keys += 1
                segmented = [*self._between(flows, logits, (0, last), (end, key)), key]
            for one, evidence in zip(segmented, logits[-len(segmented) :], strict=True):
                yield [instance.rescaled(size, clip.size) for instance in _with_motion(one.instances(), evidence)]
            last = segmented[-1]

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
            detect, keys = partial(self._detector, threshold=self._threshold), [stretch[-1] for stretch in batch]
            yield from zip(batch, chain(*in_fitting_batches(detect, keys)), strict=True)
            batch = []

    def _key(
        self, frame: np.ndarray, found: list[Detection], known: list[Instance], logits: np.ndarray
    ) -> Segmentation:
        boxes = prompts(found, known, logits)
        return next(in_fitting_batches(lambda _: segment_key(self._sam, frame, boxes, self._side), [frame]))

    def _between(self, flows: Flows, logits: list[np.ndarray], first: Key, last: Key) -> list[Segmentation]:
        """The segmentations of the frames strictly between two keys."""
        (start, opening), (stop, closing) = first, last
        if stop - start < 2:
            return []
        ahead, behind = flows.warp(opening, start, stop - 1), flows.warp(closing, stop, start + 1)
        at, whole = (start + stop) // 2, stop - start == len(logits) - 1
        affordable = stop - start > 2 and self._extra_keys > (0 if whole else 1)
        if affordable and disagreement(ahead[at], behind[at], logits[at]) > _MOST_DISAGREEMENT:
            self._extra_keys -= 1
            known = blend(ahead[at], behind[at], logits[at]).instances()
            named = (one for one in known if one.category != UNNAMED)
            boxes = [Detection(np.array(one.box, float), one.score, one.category) for one in named]
            middle = at, self._key(flows.frames[at], boxes, [], logits[at])
            before, after = self._between(flows, logits, first, middle), self._between(flows, logits, middle, last)
            return [*before, middle[1], *after]
        return [blend(ahead[at], behind[at], logits[at]) for at in range(start + 1, stop)]


def _with_motion(objects: list[Instance], logits: np.ndarray) -> list[Instance]:
    """The objects, and what motion says otherwise. The graph decides which of them to believe.

    A blob is kept whole unless an outlined object explains it. Otherwise what sticks out is kept (a missed limb, or
    a shadow), and so is the moving core of an object that is mostly still (a boat outlined with its wake).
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
