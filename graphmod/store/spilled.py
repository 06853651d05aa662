"""A matrix that is too large to hold, kept in a temporary file."""

import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from graphmod.errors import GraphmodError
from graphmod.threads import in_threads, slices

HELD_BYTES = 2 << 30
"""Larger matrices are spilled."""


class Spilled:
    """float32 rows. Indexing copies the rows asked for, and leaves none of the others in this process's memory."""

    def __init__(self, parts: Iterable[np.ndarray], shape: tuple[int, int], folder: Path | None) -> None:
        self.shape, self._file = shape, tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        try:
            self._file.writelines(np.ascontiguousarray(part, np.float32).data for part in parts)
            self._file.flush()
        except OSError as error:
            where, size = folder or tempfile.gettempdir(), 4 * shape[0] * shape[1] / 2**30
            raise GraphmodError(f"{where}: cannot write {size:.0f} GiB of node vectors: {error.strerror}") from error

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        """All rows, read from the file as they are used."""
        return np.memmap(self._file, np.float32, "r", shape=self.shape)

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        if isinstance(rows, slice):
            return np.array(np.asarray(self)[rows])
        out = np.empty((len(rows), self.shape[1]), np.float32)
        in_threads(lambda part: np.asarray(self).take(rows[part], 0, out[part], "clip"), slices(len(rows), 4096))
        return out


Matrix = np.ndarray | Spilled


def stacked(parts: Iterable[np.ndarray], shape: tuple[int, int], folder: Path | None) -> Matrix:
    """`parts` one below the other. If that is too much to hold, its file lies in `folder` or the system's own."""
    if 4 * shape[0] * shape[1] > HELD_BYTES:
        return Spilled(parts, shape, folder)
    matrix, filled = np.empty(shape, np.float32), 0
    for part in parts:
        matrix[filled : filled + len(part)] = part
        filled += len(part)
    return matrix
