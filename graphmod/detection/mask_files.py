"""Write a frame's mask. Most masks of a long recording are empty, and those share their space on disk."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from graphmod.instances import Instance, draw_mask
from graphmod.places import is_remote
from graphmod.store.files import write_bytes
from graphmod.store.layout import Layout
from graphmod.video.timeline import Size

_FAST_PNG = (cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE)
_MOST_LINKS = 1000
"""To one file. NTFS allows 1,023."""


def write_mask(paths: Layout, video: str, index: int, size: Size, moving: Iterable[Instance]) -> None:
    """Write the union of a frame's moving instances as a PNG. `detect` and sweeps write every mask through this."""
    path = paths.mask(video, index)
    if instances := list(moving):
        write_bytes(path, cv2.imencode(".png", draw_mask(instances, size), _FAST_PNG)[1].tobytes())
    elif is_remote(path) or not _link_empty(path, paths.staging / video / f"{index // _MOST_LINKS}.empty", size):
        write_bytes(path, _empty_png(size))


def _link_empty(path: Path, original: Path, size: Size) -> bool:
    """Make `path` a hard link to an empty mask at `original`, and say whether the disk allowed that."""
    with suppress(OSError):
        try:
            os.link(original, path)
        except FileNotFoundError:
            if not original.exists():
                write_bytes(original, _empty_png(size))
                if os.name == "posix":  # Painting in one would paint in all. Windows cannot remove read-only files.
                    original.chmod(original.stat().st_mode & ~0o222)
            path.parent.mkdir(parents=True, exist_ok=True)
            os.link(original, path)
        return True
    return False


@cache
def _empty_png(size: Size) -> bytes:
    return cv2.imencode(".png", np.zeros(size, np.uint8), (cv2.IMWRITE_PNG_COMPRESSION, 9))[1].tobytes()
