"""The second half of detection, the same for every input: from a frame's scored nodes to its moving objects."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from graphmod.detection.controls import Controls
from graphmod.errors import import_extra
from graphmod.instances import REMAINDER, UNNAMED, Instance, draw_mask
from graphmod.video.frames import Size

_RANKS = {"": 1, REMAINDER: 2}
"""Named objects come first, so that motion blobs and then remainders can join them."""


@dataclass(frozen=True)
class FrameResult:
    """The moving objects of one frame."""

    index: int
    """Counted from 0."""
    time: float
    """Seconds from the video's first frame, or the time that it was pushed with."""
    end: float
    """The second at which it stops showing."""
    size: Size
    objects: Sequence[Instance]
    """Each with its confidence, 0 to 1, as its score."""
    track_ids: np.ndarray
    """An id from 1 for each object, the same for as long as it is followed."""

    @property
    def mask(self) -> np.ndarray:
        """uint8 (height, width): 255 where something moves."""
        return draw_mask(self.objects, self.size)

    @property
    def boxes(self) -> np.ndarray:
        """(objects, 4): left, top, right, bottom."""
        return np.array([one.box for one in self.objects], int).reshape(-1, 4)

    @property
    def classes(self) -> list[str]:
        """Each object's class, or an empty string where the segmenter names none."""
        return ["" if one.category == UNNAMED else one.category for one in self.objects]

    @property
    def area(self) -> int:
        """The pixels of all its objects."""
        return sum(one.area for one in self.objects)

    def to_supervision(self) -> Any:
        """The objects as `supervision.Detections`. Class names are in `data["class_name"]`, and every class id is 0."""
        masks = np.array([one.within((0, 0, *self.size[::-1])) for one in self.objects], bool)
        return import_extra("supervision", "supervision").Detections(
            xyxy=self.boxes.astype(np.float32),
            mask=masks.reshape(-1, *self.size),
            confidence=np.array([one.score for one in self.objects], np.float32),
            class_id=np.zeros(len(self.objects), int),
            tracker_id=self.track_ids,
            data={"class_name": np.array([one.category or UNNAMED for one in self.objects], str)},
        )


@dataclass
class FrameSettler:
    """Settles the frames of one video, in order."""

    controls: Controls
    ids: dict[int, int] = field(default_factory=dict)
    """The id that users see for each track: from 1, in the order in which tracks are first found to move."""
    _last_id: int = 0
    _roi: np.ndarray | None = None

    def settle(self, candidates: FrameResult, scores: np.ndarray) -> FrameResult:
        """Keep what moves. `candidates` has all of a frame's nodes and their tracks, and `scores` run from -1 to 1."""
        if self._roi is None:
            self._roi = self.controls.region(candidates.size)
        objects = _whole(self.controls.moving(candidates.objects, scores, self._roi))
        kept = {int(candidates.track_ids[at]): one for at, one in objects.items() if one.area >= self.controls.min_area}
        for track in kept:
            if track not in self.ids:
                self.ids[track] = self._last_id = self._last_id + 1
        return replace(candidates, objects=list(kept.values()), track_ids=np.array([self.ids[t] for t in kept], int))


def _whole(parts: dict[int, Instance]) -> dict[int, Instance]:
    """One instance per object: a motion blob joins the object that it overlaps, and a remainder the one beside it."""
    objects: dict[int, Instance] = {}
    for at, part in sorted(parts.items(), key=lambda item: _RANKS.get(item[1].category, 0)):
        reach = part
        if part.category == REMAINDER:
            reach = Instance.from_mask(np.ones(np.add(part.mask.shape, 4)), origin=(part.box[0] - 2, part.box[1] - 2))
        shared = {key: reach.overlap(one) for key, one in objects.items()} if part.category in _RANKS else {}
        if any(shared.values()):
            owner = max(shared, key=shared.__getitem__)
            objects[owner] = objects[owner].united(part)
        else:
            objects[at] = replace(part, category=UNNAMED) if part.category == REMAINDER else part
    return objects
