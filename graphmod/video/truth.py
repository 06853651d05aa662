"""Ground truth. Whatever the dataset, a frame's truth is a uint8 image in CDNet's grey values."""

import io
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import scipy.io

from graphmod.errors import InputError, read_small, reading
from graphmod.video.images import check_size, numbered_images, read_mask

OUTSIDE, UNKNOWN, MOVING = 85, 170, 255
"""The values that are not scored (outside the region of interest, unknown), and moving. All others are static."""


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

    @classmethod
    def find(cls, folder: Path, roi: Path | None, temporal_roi: Path | None) -> "ImageTruth | None":
        """The masks in `folder` whose numbers lie in the temporal ROI, or None if there are none."""
        names = {number: path.name for number, path in numbered_images(folder).items()}
        if temporal_roi:
            first, last = read_temporal_roi(temporal_roi)
            names = {number: name for number, name in names.items() if first <= number <= last}
        return cls(folder, names, roi) if names else None

    def sources(self) -> list[object]:
        return [self.roi, *(self.folder / name for name in self.names.values())]

    def covers(self, number: int) -> bool:
        return number in self.names

    def read(self, numbers: Sequence[int], size: tuple[int, int]) -> Iterator[np.ndarray | None]:
        roi = read_roi(self.roi, size)
        for number in numbers:
            if number not in self.names:
                yield None
                continue
            path = self.folder / self.names[number]
            truth = read_mask(path)
            check_size(path, truth.shape, size)
            if roi is not None:
                truth = np.where(roi, truth, np.uint8(OUTSIDE))
            yield truth if scored(truth).any() else None  # Withheld truth must not teach "static".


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
