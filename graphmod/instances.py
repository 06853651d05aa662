"""One object in one frame: the record that passes from segmenters to every later stage."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as coco

Box = tuple[int, int, int, int]
"""Left, top, right, bottom in pixels. Right and bottom are excluded."""
UNNAMED, REMAINDER = "object", "remainder"
"""The classes of an object that only its motion revealed, and of what objects leave of a motion blob."""
MOVERS = {
    *("person", "bicycle", "car", "motorcycle", "airplane", "bus", "train", "truck", "boat"),
    *("bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe"),
}
"""The COCO classes that can move by themselves."""


@dataclass(frozen=True, slots=True)
class Instance:
    """A mask, held as the boolean crop inside its tight box."""

    box: Box
    mask: np.ndarray
    score: float = 1.0
    category: str = ""

    @classmethod
    def from_mask(
        cls, mask: np.ndarray, score: float = 1.0, category: str = "", origin: tuple[int, int] = (0, 0)
    ) -> Instance:
        """Crop a (height, width) mask whose top-left pixel lies at `origin` (x, y). An empty mask has area 0."""
        mask = np.ascontiguousarray(mask, dtype=bool)
        if mask.ndim != 2:
            raise ValueError(f"a mask has shape (height, width), not {mask.shape}")
        x, y, width, height = cv2.boundingRect(mask.view(np.uint8)) if mask.size else (0, 0, 0, 0)
        left, top = int(origin[0]) + x, int(origin[1]) + y
        crop = mask[y : y + height, x : x + width].copy()
        return cls((left, top, left + width, top + height), crop, float(score), category)

    @classmethod
    def from_row(cls, row: dict[str, Any]) -> Instance:
        """Rebuild an instance from a table row with `box`, `mask` and optionally `score` and `class`."""
        left, top, right, bottom = (int(side) for side in row["box"])
        crop = coco.decode({"size": [bottom - top, right - left], "counts": row["mask"]})
        mask = np.ascontiguousarray(crop, dtype=bool)
        return cls((left, top, right, bottom), mask, row.get("score", 1.0), row.get("class", ""))

    def to_row(self) -> dict[str, Any]:
        """The table columns of this instance. The mask is COCO's compressed RLE of the crop."""
        counts = coco.encode(np.asfortranarray(self.mask, dtype=np.uint8))["counts"].decode()
        return {"box": self.box, "mask": counts, "score": self.score, "class": self.category}

    @property
    def window(self) -> tuple[slice, slice]:
        """Index of the box in a frame."""
        left, top, right, bottom = self.box
        return slice(top, bottom), slice(left, right)

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    def within(self, box: Box) -> np.ndarray:
        """The mask as seen through another box."""
        left, top, right, bottom = box
        out = np.zeros((bottom - top, right - left), bool)
        x0, y0 = max(left, self.box[0]), max(top, self.box[1])
        x1, y1 = min(right, self.box[2]), min(bottom, self.box[3])
        if x0 < x1 and y0 < y1:
            out[y0 - top : y1 - top, x0 - left : x1 - left] = self.mask[
                y0 - self.box[1] : y1 - self.box[1], x0 - self.box[0] : x1 - self.box[0]
            ]
        return out

    def overlap(self, other: Instance) -> int:
        """Number of pixels in both masks."""
        a, b = self.box, other.box
        if a[0] >= b[2] or b[0] >= a[2] or a[1] >= b[3] or b[1] >= a[3]:
            return 0
        return int(np.count_nonzero(self.mask & other.within(a)))

    def iou(self, other: Instance) -> float:
        shared = self.overlap(other)
        return shared / (self.area + other.area - shared) if shared else 0.0

    def united(self, other: Instance) -> Instance:
        """This instance with another's pixels added."""
        a, b = self.box, other.box
        box = min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])
        return replace(self, box=box, mask=self.within(box) | other.within(box))

    def rescaled(self, source: tuple[int, int], target: tuple[int, int]) -> Instance:
        """The same object in a frame resized from `source` to `target` (height, width). It never vanishes."""
        if source == target:
            return self
        scale = np.tile(np.divide(target, source)[::-1], 2)
        left, top, right, bottom = (int(side) for side in np.rint(self.box * scale))
        left, top = min(left, target[1] - 1), min(top, target[0] - 1)
        right, bottom = max(right, left + 1), max(bottom, top + 1)
        how = cv2.INTER_LINEAR if scale[0] > 1 else cv2.INTER_AREA
        cover = cv2.resize(self.mask.astype(np.float32), (right - left, bottom - top), interpolation=how)
        return replace(self, box=(left, top, right, bottom), mask=cover >= min(0.5, cover.max()))


def draw_mask(moving: Iterable[Instance], size: tuple[int, int]) -> np.ndarray:
    """A frame's uint8 mask: 255 on the union of the moving instances."""
    mask = np.zeros(size, bool)
    for instance in moving:
        mask[instance.window] |= instance.mask
    return mask.view(np.uint8) * np.uint8(255)


def components(mask: np.ndarray, least_area: int = 1) -> list[Instance]:
    """The 8-connected components of a boolean image that have at least `least_area` pixels."""
    # Tracing outlines finds the boxes several times faster than OpenCV's own component statistics.
    outlines, tree = cv2.findContours(mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    found = []
    for outline, (*_, parent) in zip(outlines, tree[0].tolist() if outlines else (), strict=True):
        x, y, width, height = cv2.boundingRect(outline)
        if parent < 0 and width * height >= least_area:
            labels = cv2.connectedComponents(mask[y : y + height, x : x + width].view(np.uint8), connectivity=8)[1]
            own = labels == labels[outline[0, 0, 1] - y, outline[0, 0, 0] - x]
            if np.count_nonzero(own) >= least_area:
                found.append(Instance((x, y, x + width, y + height), own))
    return found


def box_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """IoU of every pair of (left, top, right, bottom) rows."""
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    shared = np.maximum(sides, 0).prod(2)
    areas = [(boxes[:, 2:] - boxes[:, :2]).prod(1) for boxes in (first, second)]
    return shared / (areas[0][:, None] + areas[1] - shared)
