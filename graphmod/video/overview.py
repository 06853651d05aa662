"""What was taken for a video's frames and truth, from a few samples, so that a misreading is plain before a run."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from graphmod.errors import InputError
from graphmod.video.files import FileFrames
from graphmod.video.folders import ImageFrames
from graphmod.video.images import verified_header
from graphmod.video.masks import MOVING
from graphmod.video.timeline import Size
from graphmod.video.truth import ImageTruth, MatTruth, scored
from graphmod.video.video import Video

_SAMPLES = 50
"""Most masks that are read of each video."""


class Overview(NamedTuple):
    """Text for a table."""

    video: str
    frames: str
    truth: str = "none"
    moving: str = ""
    """The share of scored pixels that move."""
    not_scored: str = ""
    read_as: str = ""


def overview(video: Video) -> Overview:
    """A failure to read is shown in place of the figures."""
    row = Overview(video.name, "")
    try:
        source, numbers, size = _frames(video)
        row = row._replace(frames=f"{source}, {size[1]}x{size[0]}")
        if isinstance(video.truth, ImageTruth):
            folder, numbers = video.truth.folder, [number for number in numbers if video.truth.covers(number)]
            row = row._replace(truth=f"{len(numbers)} masks in {_tail(folder)}")
            row = row._replace(read_as=video.truth.meaning)
        elif isinstance(video.truth, MatTruth):
            row = row._replace(truth=video.truth.path.name, read_as="all but 0 moves")
        else:
            return row
        counts = np.zeros(3)
        for truth in video.truth.read(numbers[:: 1 + len(numbers) // _SAMPLES], size):
            if truth is not None:
                counts += np.array([np.count_nonzero(truth == MOVING), scored(truth).sum(), truth.size])
    except InputError as error:
        return row._replace(read_as=str(error))
    moving, valid, pixels = np.maximum(counts, (0, 1, 1))
    return row._replace(moving=f"{moving / valid:.1%}", not_scored=f"{1 - valid / pixels:.1%}")


def _tail(folder: Path) -> str:
    return "/".join(folder.parts[-3:])


def _frames(video: Video) -> tuple[str, list[int], Size]:
    """Where the frames come from, their numbers and their size. A file's count is its header's estimate."""
    frames = video.frames
    if isinstance(frames, ImageFrames):
        source = f"{len(frames.names)} images in {_tail(frames.folder)}"
        return (
            source,
            list(map(frames.number, range(len(frames.names)))),
            verified_header(frames.folder / frames.names[0]).size,
        )
    assert isinstance(frames, FileFrames)
    count = round(frames.estimate())
    numbers = list(video.truth.names) if isinstance(video.truth, ImageTruth) else []
    source = f"about {count} in {frames.path.name}" if count else frames.path.name
    return source, [number for number in numbers if not count or number <= count], frames.first_size()
