"""The real videos that may train the models, decoded once into arrays on disk."""

import csv
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from graphmod.instances import components
from graphmod.motion.cues import working_size
from graphmod.progress import progress
from graphmod.video.dataset import Video, find_videos
from graphmod.video.frames import Size, Timeline
from graphmod.video.truth import MOVING, UNKNOWN, scored

KINDS = {"cdnet": "fixed", "field": "fixed", "ucsd": "ucsd", "davis": "davis", "fbms": "fbms"}
KINDS |= {"drone": "drone", "nuisance": "nuisance", "clips": "unlabelled"}
"""The data's folders that train, and the kind of footage in each. SBI's Foliage calls leaves moving."""
_PIXELS = 140_000
"""Somewhat above the working size, which leaves room to zoom in."""
_MOST_FRAMES = {"drone": 200, "unlabelled": 12}
_LEAST_CUTOUT = 600
_HELD_BACK = 8
"""Every this-many-th video of a kind does not train the proposer, so that its progress can be measured."""


@dataclass(frozen=True)
class Footage:
    name: str
    """Its path under the data's folder, as in validation.txt."""
    kind: str
    rate: float
    held_back: bool
    folder: Path

    def __reduce__(self) -> tuple[type, tuple]:
        return Footage, (self.name, self.kind, self.rate, self.held_back, self.folder)

    @cached_property
    def frames(self) -> np.ndarray:
        """uint8 RGB (frames, height, width, 3)."""
        return np.load(self.folder / "frames.npy", mmap_mode="r")

    @cached_property
    def truth(self) -> dict[int, np.ndarray]:
        """The labelled frames' masks by index: MOVING, UNKNOWN or 0."""
        if self.kind == "nuisance":
            return dict.fromkeys(range(len(self.frames)), np.zeros(self.frames.shape[1:3], np.uint8))
        indices = json.loads((self.folder / "labelled.json").read_text())
        return dict(zip(indices, np.load(self.folder / "truth.npy", mmap_mode="r"), strict=True))


def named_videos(data: Path, folders: list[str]) -> dict[str, Video]:
    """The videos in some folders of `data`, by their paths under it."""
    present = [folder for folder in folders if (data / folder).is_dir()]
    return {f"{folder}/{video.name}": video for folder in present for video in find_videos([data / folder])}


def validation_names(data: Path) -> set[str]:
    return set((data / "validation.txt").read_text().split())


def training_videos(data: Path) -> dict[str, Video]:
    reserved = validation_names(data)
    return {name: video for name, video in named_videos(data, list(KINDS)).items() if name not in reserved}


def read_boxes(path: Path) -> dict[int, list[tuple[float, ...]]]:
    """A drone clip's true boxes as (left, top, right, bottom), by frame index."""
    boxes: dict[int, list[tuple[float, ...]]] = {}
    for row in csv.DictReader(path.read_text().splitlines()):
        x, y, width, height = (float(row[name]) for name in "xywh")
        boxes.setdefault(int(row["frame"]) - 1, []).append((x, y, x + width, y + height))
    return boxes


def prepare_footage(data: Path, scratch: Path) -> list[Footage]:
    """Decode the training videos that `scratch` lacks."""
    videos, found, counts = training_videos(data), [], Counter[str]()
    with progress("Decoding", len(videos)) as advance:
        for name, video in videos.items():
            kind, folder = KINDS[name.partition("/")[0]], scratch / "footage" / name
            if not (done := folder / "rate.json").exists():
                folder.mkdir(parents=True, exist_ok=True)
                timeline = video.frames.scan()
                _decode(video, timeline, kind, data / f"{name}.csv", folder)
                done.write_text(json.dumps(timeline.rate))
            counts[kind] += 1
            found.append(Footage(name, kind, json.loads(done.read_text()), counts[kind] % _HELD_BACK == 0, folder))
            advance(1)
    return found


def lift_cutouts(footage: Sequence[Footage], folder: Path) -> list[Path]:
    """Whole objects from the labelled videos, as RGBA files. They add the vehicles that other cut-outs lack."""
    for one in (one for one in footage if one.kind in ("fixed", "davis", "fbms")):
        (own := folder / one.name).mkdir(parents=True, exist_ok=True)
        height, width = one.frames.shape[1:3]
        for at in list(one.truth)[:: 1 + len(one.truth) // (30 if one.kind == "fixed" else 5)]:
            moving = one.truth[at] == MOVING  # CDNet leaves the outline itself unknown.
            whole = moving | ((one.truth[at] == UNKNOWN) & (cv2.dilate(moving.view(np.uint8), None) > 0))
            for number, part in enumerate(components(whole, _LEAST_CUTOUT)):
                if min(*part.box[:2], width - part.box[2], height - part.box[3]) > 1:
                    pixels = np.dstack([one.frames[at][part.window], part.mask * np.uint8(255)])
                    Image.fromarray(pixels).save(own / f"{at}-{number}.png")
    return sorted(folder.rglob("*.png"))


def _decode(video: Video, timeline: Timeline, kind: str, boxes_file: Path, folder: Path) -> None:
    size, count = working_size(timeline.size, _PIXELS), min(timeline.count, _MOST_FRAMES.get(kind, timeline.count))
    indices = np.linspace(0, (timeline.count if kind == "unlabelled" else count) - 1, count).astype(int).tolist()
    frames = np.lib.format.open_memmap(folder / "frames.npy", "w+", np.uint8, (count, *size, 3))
    for at, frame in enumerate(video.frames.read(timeline, indices, size)):
        frames[at] = frame
    if kind == "drone":
        scale, boxes = np.tile(np.divide(size, timeline.size)[::-1], 2), read_boxes(boxes_file)
        truth = {at: _outline_boxes(frames[at], scale * boxes[at]) for at in indices if at in boxes}
    else:
        masks = enumerate(video.read_truth(timeline, indices))
        truth = {at: _shrunk(mask, size) for at, mask in masks if mask is not None}
    (folder / "labelled.json").write_text(json.dumps(list(truth)))
    np.save(folder / "truth.npy", np.array(list(truth.values()), np.uint8).reshape(-1, *size))


def _shrunk(mask: np.ndarray, size: Size) -> np.ndarray:
    moving, known = (
        cv2.resize(part * np.uint8(255), size[::-1], interpolation=cv2.INTER_AREA) > 127
        for part in (mask == MOVING, scored(mask))
    )
    return np.where(moving, MOVING, np.where(known, 0, UNKNOWN))


def _outline_boxes(frame: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Model-labelled masks of things against the sky: in each box, the hull of what stands out. The rest is unknown."""
    grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    truth = np.zeros_like(grey)
    for left, top, right, bottom in np.maximum(boxes, 0).round().astype(int):
        inside, labels = grey[top:bottom, left:right], truth[top:bottom, left:right]
        if inside.size:
            labels[labels != MOVING] = UNKNOWN
            sky = np.median(inside, 1, keepdims=True) if min(inside.shape) < 20 else np.median(inside)
            contrast = np.abs(inside - sky)
            if contrast.max() > 4 and (bold := contrast > 0.4 * contrast.max()).mean() < 0.5:
                hull = cv2.fillConvexPoly(np.zeros_like(inside), cv2.convexHull(cv2.findNonZero(bold * np.uint8(1))), 1)
                labels[cv2.dilate(hull, None) > 0] = MOVING
    return truth
