"""Ground truth. Whatever the dataset, a frame's truth is a uint8 image in CDNet's grey values."""

import io
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np
import scipy.io

from graphmod.errors import InputError, read_small, reading
from graphmod.video.images import check_size, entries, file_number, numbered_images, read_image, read_mask
from graphmod.video.masks import MOVING, OUTSIDE, UNKNOWN, Encoding, read_labels, solid_values

_SAMPLES = 16
"""Masks from all over a video that settle its encoding. One frame may not show it: 255 alone is moving, or void."""
_WHITE = 0xFFFFFF


class Truth(Protocol):
    def sources(self) -> list[object]:
        """The files or values that decide the truth, for fingerprints."""

    def covers(self, number: int) -> bool:
        """Whether the frame may have truth. It is answered without reading any."""

    def read(self, numbers: Sequence[int], size: tuple[int, int]) -> Iterator[np.ndarray | None]:
        """For each frame number, its uint8 image of shape `size`, or None where it has no truth."""


def scored(truth: np.ndarray) -> np.ndarray:
    """bool, of the truth's shape: the pixels that count in a score."""
    return (truth != OUTSIDE) & (truth != UNKNOWN)


def read_roi(path: Path | None, size: tuple[int, int]) -> np.ndarray | None:
    """A region of interest as a boolean image. One of another size (CDNet ships one) describes no pixel here."""
    if path is None:
        return None
    mask = read_mask(path)
    return mask > 0 if mask.shape == size else None


def read_temporal_roi(path: Path) -> tuple[int, int]:
    """The first and last scored frame numbers."""
    with reading(path, "the temporal ROI"):
        text = read_small(path, "the temporal ROI").decode("utf-8-sig")
        numbers = [int(digits) for digits in re.findall(r"[0-9]+", text)]
    if len(numbers) != 2 or numbers[0] > numbers[1]:
        raise InputError(f"{path}: expected the first and last frame number, as in `470 1700`, found {numbers[:6]}")
    return numbers[0], numbers[1]


@dataclass(frozen=True)
class ImageTruth:
    """A folder of masks, matched to frames by the numbers in their names."""

    folder: Path
    names: dict[int, str]
    """Each mask's file name, by its frame's number."""
    roi: Path | None = None
    background: int | None = None
    """In FBMS, the one grey or 0xRRGGBB colour that is static."""

    @classmethod
    def find(cls, folder: Path, roi: Path | None, temporal_roi: Path | None) -> "ImageTruth | None":
        """The masks in `folder` whose numbers lie in the temporal ROI, or None if there are none."""
        if definition := next((entry.name for entry in entries(folder) if entry.name.endswith("Def.dat")), None):
            names, background = _read_fbms_definition(folder / definition)
            return cls(folder, names, roi, background)
        names = {number: path.name for number, path in numbered_images(folder).items()}
        if temporal_roi:
            first, last = read_temporal_roi(temporal_roi)
            names = {number: name for number, name in names.items() if first <= number <= last}
        is_fbms = all(name.endswith("_gt.ppm") for name in names.values())
        return cls(folder, names, roi, _WHITE if is_fbms else None) if names else None

    def sources(self) -> list[object]:
        return [self.roi, self.background, list(self.names), *(self.folder / name for name in self.names.values())]

    def covers(self, number: int) -> bool:
        return number in self.names

    def read(self, numbers: Sequence[int], size: tuple[int, int]) -> Iterator[np.ndarray | None]:
        roi = read_roi(self.roi, size)
        for number in numbers:
            if number not in self.names:
                yield None
                continue
            path = self.folder / self.names[number]
            truth = self._read(path)
            check_size(path, truth.shape, size)
            if roi is not None:
                truth = np.where(roi, truth, np.uint8(OUTSIDE))
            yield truth if scored(truth).any() else None  # Withheld truth must not teach "static".

    @property
    def meaning(self) -> str:
        """How the masks are read, in a few words."""
        return Encoding.of(self._values) if self.background is None else "all but FBMS's region 0 moves"

    @cached_property
    def _values(self) -> set[int]:
        names = list(self.names.values())
        sampled = names[:: max(1, len(names) // _SAMPLES)]
        return set().union(*(solid_values(read_labels(self.folder / name)) for name in sampled))

    def _read(self, path: Path) -> np.ndarray:
        if self.background is None:
            labels = read_labels(path)
            return Encoding.of(self._values | solid_values(labels)).decode(labels)
        pixels = read_image(path)
        return ((pixels @ (1 << 16, 1 << 8, 1) if pixels.ndim == 3 else pixels) != self.background) * np.uint8(MOVING)


def _read_fbms_definition(path: Path) -> tuple[dict[int, str], int]:
    """From FBMS's `NAMEDef.dat`: each mask's file name by its frame's number, and the background's value."""
    with reading(path, "the definition of the truth"):
        text = read_small(path, "the definition of the truth").decode("utf-8-sig")
    background = re.search(r"Scale of region 0:\s*(\d+)", text)
    pairs = re.findall(r"^File name:\s*([^\s/\\]+)\s*Input file name:\s*(\S+)", text, re.MULTILINE)
    names = {number: mask for mask, frame in pairs if (number := file_number(Path(frame))) is not None}
    if not background or not names:
        raise InputError(f"{path}: expected FBMS's `Scale of region 0:`, `File name:` and `Input file name:`")
    return names, int(background[1])


@dataclass(frozen=True)
class MatTruth:
    """UCSD's MATLAB file: `GT` of shape (height, width, frames), non-zero where moving, from frame 1."""

    path: Path

    def sources(self) -> list[object]:
        return [self.path]

    def covers(self, number: int) -> bool:
        return True

    def read(self, numbers: Sequence[int], size: tuple[int, int]) -> Iterator[np.ndarray | None]:
        with reading(self.path, "the truth", scipy.io.matlab.MatReadError, NotImplementedError, IndexError, zlib.error):
            variables = scipy.io.loadmat(io.BytesIO(self.path.read_bytes()), variable_names=["GT"])
        if "GT" not in variables or variables["GT"].ndim not in (2, 3):
            raise InputError(f"{self.path}: has no variable GT of shape (height, width, frames)")
        masks = np.atleast_3d(variables["GT"])
        check_size(self.path, masks.shape, size)
        for number in numbers:
            present = 1 <= number <= masks.shape[2]
            yield np.ascontiguousarray(masks[..., number - 1] != 0) * np.uint8(MOVING) if present else None
