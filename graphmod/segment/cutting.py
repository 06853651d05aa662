"""Cut a key frame: choose the boxes, have SAM cut them out, and settle who owns each pixel."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from graphmod.instances import MOVERS, UNNAMED, Instance, box_iou
from graphmod.segment.motion import blobs
from graphmod.segment.networks import Detection, Sam

_MOST_PROMPTS, _MOST_WINDOWS = 16, 3
_FADE, _FORGOTTEN = 0.8, 0.4
"""An object that the detector misses is asked for again with its score times the first, until below the second."""


@dataclass(frozen=True)
class Cut:
    """A frame divided among objects."""

    owners: np.ndarray
    """uint8 image: 0, or one more than an index in `objects`. It reaches a little past each outline."""
    chance: np.ndarray
    """float32 image: how sure it is that a pixel lies on its owner."""
    objects: list[tuple[float, str]]
    """Each object's score and class."""

    def instances(self) -> list[Instance]:
        owners = self.owners * (self.chance > 0.5)
        found = (Instance.from_mask(owners == number, *about) for number, about in enumerate(self.objects, 1))
        return [instance for instance in found if instance.area >= 4]


def prompts(detections: Sequence[Detection], carried: Sequence[Instance], logits: np.ndarray) -> list[Detection]:
    """The boxes worth cutting: the detector's, those of objects that it missed this time, and unexplained motion."""
    chosen: list[Detection] = []

    def offer(box: np.ndarray, score: float, name: str, distinct: float) -> None:
        if not chosen or box_iou(box[None], np.array([other[0] for other in chosen])).max() < distinct:
            chosen.append((box, score, name))

    def moving(box: np.ndarray) -> float:
        left, top, right, bottom = np.maximum(box, 0).astype(int)
        return (
            float(np.mean(logits[top : bottom + 1, left : right + 1] > -1))
            if top < len(logits) and left < logits.shape[1]
            else 0
        )

    for box, score, name in sorted(detections, key=lambda detection: -detection[1]):
        if (name in MOVERS and score > 0.7) or moving(box) > (0.1 if name in MOVERS else 0.3):
            offer(box, score, name, 0.55)
    for instance in carried:
        if instance.category != UNNAMED and instance.score * _FADE > _FORGOTTEN:
            offer(np.array(instance.box, float), instance.score * _FADE, instance.category, 0.3)
    boxed = np.zeros(logits.shape, bool)
    for box, _, _ in chosen:
        if moving(box) > 0.25:
            left, top, right, bottom = np.maximum(box + np.array([-2, -2, 3, 3]), 0).astype(int)
            boxed[top:bottom, left:right] = True
    for blob in blobs(logits):
        if blob.area >= 12 and boxed[blob.window][blob.mask].mean() < 0.5:
            chosen.append((np.array(blob.box, float), blob.score, UNNAMED))
    return sorted(chosen, key=lambda prompt: -(prompt[1] + 2 * moving(prompt[0])))[:_MOST_PROMPTS]


def cut(sam: Sam, frame: np.ndarray, asked: Sequence[Detection], side: int) -> Cut:
    """Large objects are cut from the whole frame at `side` pixels, and small ones from enlarged windows."""
    height, width = frame.shape[:2]
    boxes = np.clip(np.array([box for box, _, _ in asked]).reshape(-1, 4), 0, (width, height) * 2)
    logits, quality = np.full((len(asked), height, width), -8, np.float32), np.zeros(len(asked))
    windows = _windows(boxes, (height, width))
    rest = sorted(set(range(len(asked))).difference(*(members for _, members in windows)))
    for group, size in ((windows, side // 2), ([(np.array([0, 0, width, height]), rest)] * bool(rest), side)):
        if not group:
            continue
        most = max(len(members) for _, members in group)
        local = [
            (boxes[np.resize(members, most)] - np.tile(w[:2], 2)) / np.tile(w[2:] - w[:2], 2) for w, members in group
        ]
        masks, scores = sam([frame[w[1] : w[3], w[0] : w[2]] for w, _ in group], np.array(local), size)
        for ((left, top, right, bottom), members), found, score in zip(group, masks, scores, strict=True):
            for member, mask, sure in zip(members, found, score, strict=False):
                logits[member, top:bottom, left:right] = cv2.resize(mask, (right - left, bottom - top))
                quality[member] = sure
    return _share_out(logits, boxes, [(score, name) for _, score, name in asked], quality)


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


def _share_out(logits: np.ndarray, boxes: np.ndarray, objects: list[tuple[float, str]], quality: np.ndarray) -> Cut:
    """Named objects own a pixel before unnamed ones, and small before large. A near twin joins the larger one."""
    owners, best = np.zeros(logits.shape[1:], np.uint8), np.full(logits.shape[1:], -8, np.float32)
    for mask, box in zip(logits, boxes, strict=True):  # SAM sometimes adds specks far from its box.
        left, top, right, bottom = np.maximum(
            box + (3 + 0.15 * (box[2:] - box[:2]).max()) * np.array([-1, -1, 1, 1]), 0
        ).astype(int)
        mask[:top] = mask[bottom:] = mask[:, :left] = mask[:, right:] = -8
    areas = (logits > 0).sum((1, 2))
    for at in sorted(range(len(logits)), key=lambda at: (objects[at][1] == UNNAMED, -areas[at])):
        inside, owner = logits[at] > 0, at + 1
        taken = np.bincount(owners[inside & (best > 0)], minlength=2)
        if areas[at] and taken.max() > 0.5 * max(areas[at], areas[taken.argmax() - 1]):
            owner = int(taken.argmax())
        wins = (logits[at] > best) & (best <= 0)
        owners[wins | inside if objects[at][1] != UNNAMED else wins] = owner
        np.maximum(best, logits[at], out=best)
    scored = [
        (float(sure) if name == UNNAMED else score, name) for (score, name), sure in zip(objects, quality, strict=True)
    ]
    return Cut(owners, 1 / (1 + np.exp(-best)), scored)
