"""The few things a user may say about what counts as a moving object."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from graphmod.detection.boundaries import require_in_view
from graphmod.errors import GraphmodError, InputError, read_small, reading
from graphmod.instances import Instance
from graphmod.store.manifest import Boundary
from graphmod.video.frames import Size, Timeline
from graphmod.video.images import IMAGE_SUFFIXES, read_mask

Time = float | str | timedelta
MERGE_GAP = 1.0
"""By default, motion that is no more than this many seconds apart is one event."""
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_WORD = re.compile(r"[^\W\d_]")
_COMMENT = re.compile(r"#(?![A-Z]+[/!?]).*")
"""But not a spreadsheet's `#N/A` or `#VALUE!`."""
_POLYGON_NAME = re.compile(r"""^["']?[^\W\d_](?:[^:=,;]*[:=]|[\w-]+(?: [^\W\d][\w-]*)*["']?(?=[\s,;(]))""")
"""`Gate 2:`, `gate=` or `front gate` at the start of a line."""


def seconds(name: str, given: Time | None) -> float | None:
    """Seconds from `90`, `90s`, `1m30s`, `1:30` or `00:01:30.000`."""
    if given is None or (isinstance(given, timedelta) and given >= timedelta(0)):
        return None if given is None else given.total_seconds()
    text, number = str(given).strip().lower(), r"(\d+(?:\.\d+)?)"
    clock = re.fullmatch(rf"(?:(?:(\d+):)?(\d+):)?{number}", text)
    if not (found := clock or re.fullmatch(rf"(?=.)(?:{number}h\s*)?(?:{number}m(?:in)?\s*)?(?:{number}s)?", text)):
        raise GraphmodError(f"{name} = {given!r}: expected seconds or a time such as 1:30 or 00:01:30.5")
    return sum(unit * float(part or 0) for unit, part in zip((3600, 60, 1), found.groups(), strict=True))


@dataclass(frozen=True)
class Region:
    """A region of interest: a mask image, or polygons in pixels."""

    source: str
    image: np.ndarray | None = None
    polygons: Sequence[np.ndarray] = ()

    @classmethod
    def of(cls, given: Any) -> "Region":
        """From a mask or polygon file, text such as `0,0 90,0 90,50`, a mask array, or lists of (x, y)."""
        if isinstance(given, np.ndarray) and given.ndim == 2 and given.shape[1] > 2:
            return cls("roi", given > 0)
        source = "roi"
        if isinstance(given, PathLike) or (isinstance(given, str) and not re.fullmatch(r"[-+\d\s.,;()\[\]]+", given)):
            path, source = Path(given), str(given)
            if path.suffix.lower() in IMAGE_SUFFIXES:
                return cls(source, read_mask(path) > 0)
            with reading(path, "the region of interest", RecursionError):
                given = read_small(path, "the region of interest").decode("utf-8-sig")
        with reading(source, "the polygons", TypeError, RecursionError):
            if isinstance(given, str):
                given = json.loads(given) if given.lstrip().startswith(("[", "{")) else _polygons_in(given)
            if not isinstance(given, list | tuple | np.ndarray) or not len(given):
                raise ValueError("expected lists of x, y points")
            polygons = [np.asarray(polygon, float) for polygon in ([given] if np.ndim(given[0]) == 1 else given)]
            if any(p.ndim != 2 or p.shape[1] != 2 or len(p) < 3 or not (np.abs(p) < 1e6).all() for p in polygons):
                raise ValueError("each polygon needs at least three x, y points, with a point for decimals")
        return cls(source, polygons=polygons)

    def mask(self, size: Size) -> np.ndarray:
        """A boolean image. A mask of another size is scaled if it has the frames' proportions."""
        inside = np.zeros(size, np.uint8)
        if self.image is not None:
            height, width = self.image.shape
            if abs(width * size[0] / (height * size[1]) - 1) > 0.02:
                raise InputError(f"{self.source}: is {width}x{height}, not the shape of the {size[1]}x{size[0]} frames")
            inside = cv2.resize(self.image.view(np.uint8), size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        for polygon in self.polygons:
            cv2.fillPoly(inside, [np.rint(polygon).astype(np.int32)], 1)
        if np.count_nonzero(inside) < 5:
            raise InputError(
                f"{self.source}: covers next to none of the {size[1]}x{size[0]} frame; points are in pixels"
            )
        return inside > 0


def _polygons_in(text: str) -> list[np.ndarray]:
    """A polygon per line, or a point per line, in which case each title starts another polygon."""
    sections: list[list[list[float]]] = [[]]
    for number, line in enumerate(text.splitlines(), 1):
        if (row := _coordinates(number, line)) is None:
            sections.append([])
        elif row:
            sections[-1].append(row)
    rows = [row for section in sections for row in section]
    if any(len(row) % 2 for row in rows) or len({len(row) == 2 for row in rows}) > 1:
        raise ValueError("expected one x, y point per line, or one polygon per line, with a point for decimals")
    polygons = filter(None, sections) if all(len(row) == 2 for row in rows) else rows
    is_y_first = re.search(r"^[^\w\n]*y[^\w\n]+x[^\w\n]*$", text, re.IGNORECASE | re.MULTILINE)  # As a header may say.
    return [np.reshape(polygon, (-1, 2))[:, :: -1 if is_y_first else 1] for polygon in polygons]


def _coordinates(number: int, line: str) -> list[float] | None:
    """The numbers on a line of a polygon file, without its name and its `# comment`. None for a title or a header."""
    text = _COMMENT.sub("", line).strip()
    numbers = re.findall(rf"(?<![\w.]){_NUMBER}(?![\w.])", text)
    if _WORD.search(text) and len(numbers) < (1 if re.search(r"[,;\t]|^\d", text) else 2):
        return None
    text = _POLYGON_NAME.sub("", text)
    if _WORD.search(re.sub(_NUMBER, "", text)):
        raise ValueError(f"line {number} has a word among its numbers; write a name first, as in `door: 0,0 9,0 9,5`")
    return [float(found) for found in re.findall(_NUMBER, text)]


@dataclass(frozen=True)
class Controls:
    """The arguments of `graphmod.detect` of the same names, checked. Times are in seconds."""

    sensitivity: float = 0.5
    roi: Region | None = None
    start: float | None = None
    end: float | None = None
    min_area: int = 0
    classes: frozenset[str] = frozenset()
    fps: float | None = None
    min_length: float | None = None
    merge_gap: float = MERGE_GAP
    before: float = 0.0
    after: float = 0.0
    boundaries: tuple[Boundary, ...] = ()
    """The `lines` and `zones`."""

    def __post_init__(self) -> None:
        if not 0 <= self.sensitivity <= 1:
            raise GraphmodError(f"sensitivity = {self.sensitivity}: must lie between 0 and 1")
        if self.min_area < 0 or (self.fps is not None and not 0 < self.fps < 1e5):
            raise GraphmodError(f"min_area = {self.min_area}, fps = {self.fps}: neither may be negative, nor fps 0")
        if self.end is not None and self.end <= (self.start or 0):
            raise GraphmodError(f"end = {self.end} s: must come after the start")

    @property
    def threshold(self) -> float:
        """The node score, from -1 to 1, above which a node is moving. It stops short of both ends, at 0.9."""
        return 1.8 * (0.5 - self.sensitivity)

    def region(self, size: Size) -> np.ndarray | None:
        """bool (height, width): where to look, or None for everywhere."""
        return self.roi.mask(size) if self.roi else None

    def require_fit(self, size: Size) -> None:
        """Raise if the region, a line or a zone cannot be meant for frames of this size."""
        self.region(size)
        for boundary in self.boundaries:
            require_in_view(boundary, size)

    def frames(self, name: str, timeline: Timeline) -> range:
        """The frames that start within the chosen times."""
        times = timeline.times()
        first, last = np.searchsorted(times[:-1], [(self.start or 0) - 1e-6, (self.end or np.inf) - 1e-6]).tolist()
        if first == last:
            raise InputError(f"{name}: has no frame between the start and end times; it lasts {times[-1]:.2f} s")
        self.require_fit(timeline.size)  # Fails now rather than after the long part.
        return range(first, last)

    def moving(self, instances: Sequence[Instance], scores: np.ndarray, roi: np.ndarray | None) -> dict[int, Instance]:
        """The instances of one frame that count as moving, by their position in `instances`.

        `scores` (instances,) run from -1 to 1, and `roi` is bool (height, width). Each instance that is returned is
        clipped to the region, and has a confidence from 0 to 1 as its score.
        """
        kept = {}
        for at, (instance, score) in enumerate(zip(instances, scores.tolist(), strict=True)):
            if score > self.threshold and (not self.classes or instance.category.lower() in self.classes):
                mask = instance.mask if roi is None else instance.mask & roi[instance.window]
                clipped = Instance.from_mask(mask, min(1, (score + 1) / 2), instance.category, instance.box[:2])
                if clipped.area:
                    kept[at] = clipped
        return kept
