"""Segment a key frame: choose boxes as prompts, have SAM outline them, and give each pixel to one object."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from graphmod.instances import MOVERS, UNNAMED, Instance, box_iou
from graphmod.segment.motion import blobs
from graphmod.segment.networks import Detection, Sam

MAYBE_MOVING = -1
"""The proposer's logit above which a pixel counts as motion here. It is low, since the graph rejects false nodes."""
_MOST_PROMPTS = 16
"""Boxes per key frame. SAM's decoder runs once for each."""
_MOST_WINDOWS = 3
"""Enlarged windows per key frame. Each costs a quarter of SAM's encoder."""
_FADE = 0.8
"""An object that the detector misses is prompted again, with its score times this."""
_LEAST_SCORE = 0.4
"""It is dropped below this, so a sure object survives about four keys without a detection."""
_OUTSIDE = -8
"""The logit of pixels that SAM did not look at."""


@dataclass(frozen=True)
class Segmentation:
    """A frame divided among objects."""

    ids: np.ndarray
    """uint8 image: 0, or one more than an index in `objects`. It extends a little past each outline."""
    probability: np.ndarray
    """float32 image: the probability that a pixel lies on that object."""
    objects: list[tuple[float, str]]
    """Each object's score and class."""

    def instances(self) -> list[Instance]:
        ids = self.ids * (self.probability > 0.5)
        found = (Instance.from_mask(ids == number, *about) for number, about in enumerate(self.objects, 1))
        return [instance for instance in found if instance.area >= 4]


def prompts(detections: Sequence[Detection], warped: Sequence[Instance], logits: np.ndarray) -> list[Detection]:
    """The boxes worth outlining, best first, given the proposer's `logits` as an image of the frame's size.

    They are the detector's boxes that hold motion or a sure member of a class that moves, those of objects `warped`
    from the last key that it missed this time, and those of motion that lies mostly outside all of these.
    """
    chosen: list[Detection] = []

    def offer(box: np.ndarray, score: float, name: str, most_iou: float) -> None:
        if not chosen or box_iou(box[None], np.array([other.box for other in chosen])).max() < most_iou:
            chosen.append(Detection(box, score, name))

    def moving(box: np.ndarray) -> float:
        """The share of a box's pixels that may move."""
        left, top, right, bottom = np.maximum(box, 0).astype(int)
        inside = logits[top : bottom + 1, left : right + 1]
        return np.count_nonzero(inside > MAYBE_MOVING) / max(1, inside.size)

    for box, score, name in sorted(detections, key=lambda detection: -detection.score):
        if (name in MOVERS and score > 0.7) or moving(box) > (0.1 if name in MOVERS else 0.3):
            offer(box, score, name, most_iou=0.55)
    for instance in warped:
        if instance.category != UNNAMED and instance.score * _FADE > _LEAST_SCORE:
            offer(np.array(instance.box, float), instance.score * _FADE, instance.category, most_iou=0.3)
    boxed = np.zeros(logits.shape, bool)
    for box, _, _ in chosen:
        if moving(box) > 0.25:
            left, top, right, bottom = np.maximum(box + np.array([-2, -2, 3, 3]), 0).astype(int)
            boxed[top:bottom, left:right] = True
    for blob in blobs(logits):
        if blob.area >= 12 and boxed[blob.window][blob.mask].mean() < 0.5:
            chosen.append(Detection(np.array(blob.box, float), blob.score, UNNAMED))
    return sorted(chosen, key=lambda prompt: -(prompt.score + 2 * moving(prompt.box)))[:_MOST_PROMPTS]


def segment_key(sam: Sam, frame: np.ndarray, prompted: Sequence[Detection], side: int) -> Segmentation:
    """SAM sees large objects in the whole uint8 RGB frame at `side` pixels, and small ones in enlarged windows."""
    height, width = frame.shape[:2]
    boxes = np.clip(np.array([box for box, _, _ in prompted]).reshape(-1, 4), 0, (width, height) * 2)
    logits, quality = np.full((len(prompted), height, width), _OUTSIDE, np.float32), np.zeros(len(prompted))
    windows = _windows(boxes, (height, width))
    rest = sorted(set(range(len(prompted))).difference(*(members for _, members in windows)))
    whole_frame = [(np.array([0, 0, width, height]), rest)] if rest else []
    for group, size in ((windows, side // 2), (whole_frame, side)):
        if not group:
            continue
        most = max(len(members) for _, members in group)  # A batch needs equal counts, so shorter lists repeat.
        local = [(boxes[np.resize(own, most)] - np.tile(w[:2], 2)) / np.tile(w[2:] - w[:2], 2) for w, own in group]
        masks, scores = sam([frame[w[1] : w[3], w[0] : w[2]] for w, _ in group], np.array(local), size)
        for ((left, top, right, bottom), members), found, score in zip(group, masks, scores, strict=True):
            quality[members] = score[: len(members)]
            for member, mask in zip(members, found, strict=False):
                logits[member, top:bottom, left:right] = cv2.resize(mask, (right - left, bottom - top))
    return _merge(logits, boxes, prompted, quality)


def _windows(boxes: np.ndarray, size: tuple[int, int]) -> list[tuple[np.ndarray, list[int]]]:
    """A few square windows, each with the small boxes that lie well inside it."""
    side = int(min(*size, max(size) / 4))
    waiting = np.flatnonzero((boxes[:, 2:] - boxes[:, :2]).max(1, initial=0) < side / 4).tolist()
    windows: list[tuple[np.ndarray, list[int]]] = []
    while waiting and len(windows) < _MOST_WINDOWS:
        centre = (boxes[waiting[0], :2] + boxes[waiting[0], 2:]) / 2
        members = [at for at in waiting if np.abs(boxes[at] - np.tile(centre, 2)).max() < 0.45 * side]
        corner = np.clip(centre - side / 2, 0, np.subtract(size[::-1], side)).astype(int)
        windows.append((np.r_[corner, corner + side], members))
        waiting = [at for at in waiting if at not in members]
    return windows


def _merge(logits: np.ndarray, boxes: np.ndarray, prompted: Sequence[Detection], quality: np.ndarray) -> Segmentation:
    """One segmentation from SAM's (objects, height, width) logits. `quality`, its predicted IoU, scores the unnamed.

    Named objects own a pixel before unnamed ones, and small before large. A near duplicate joins the larger one.
    """
    ids, best = np.zeros(logits.shape[1:], np.uint8), np.full(logits.shape[1:], _OUTSIDE, np.float32)
    for mask, box in zip(logits, boxes, strict=True):  # SAM sometimes adds specks far from its box.
        margin = 3 + 0.15 * (box[2:] - box[:2]).max()
        left, top, right, bottom = np.maximum(box + margin * np.array([-1, -1, 1, 1]), 0).astype(int)
        mask[:top] = mask[bottom:] = mask[:, :left] = mask[:, right:] = _OUTSIDE
    areas = (logits > 0).sum((1, 2))
    for at in sorted(range(len(logits)), key=lambda at: (prompted[at].name == UNNAMED, -areas[at])):
        inside, owner = logits[at] > 0, at + 1
        taken = np.bincount(ids[inside & (best > 0)], minlength=2)
        if areas[at] and taken.max() > 0.5 * max(areas[at], areas[taken.argmax() - 1]):
            owner = int(taken.argmax())
        wins = (logits[at] > best) & (best <= 0)
        ids[wins | inside if prompted[at].name != UNNAMED else wins] = owner
        np.maximum(best, logits[at], out=best)
    scored = [(float(quality[at]) if name == UNNAMED else score, name) for at, (_, score, name) in enumerate(prompted)]
    return Segmentation(ids, 1 / (1 + np.exp(-best)), scored)
