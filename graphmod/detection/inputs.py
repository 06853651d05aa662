"""What `detect` is given, as videos."""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from graphmod.config import Config
from graphmod.detection.opening import OFF
from graphmod.detection.results import DetectResult
from graphmod.errors import GraphmodError, IncompleteError, InputError
from graphmod.places import is_remote, places
from graphmod.threads import cores
from graphmod.video.arrays import ArrayFrames
from graphmod.video.dataset import Video, find_videos, is_address
from graphmod.video.files import FileFrames
from graphmod.video.joined import JoinedFrames, join_files

_FRAMES_WORTH_RAY = {"motion": 6000}
"""The frames that win back the seconds that Ray takes to start. For the slower segmenters it is 400."""


@dataclass(frozen=True)
class Inputs:
    videos: list[Video]
    """Without their truth."""
    datasets: list[Path] = field(default_factory=list)
    """The paths that gave them. Frames in memory have none."""
    failures: dict[str, str] = field(default_factory=dict)
    """Why each other path gave none."""

    @classmethod
    def of(cls, given: Any, join: bool = False) -> "Inputs":
        """From paths, or from an array or list of frames. With `join`, each camera's files are one video."""
        failures: dict[str, str] = {}
        paths = []
        if all(map(is_path, given if isinstance(given, list | tuple) else [given])):
            paths = [path for typed in places(given) for path in _expanded(typed)]
            videos = find_videos(paths, failures, truth=False)
        else:
            videos = [_array_video(given)]
        if join and videos and not any(isinstance(video.frames, FileFrames) for video in videos):
            raise GraphmodError("join: has no effect, since none of the inputs is a video file")
        if not (videos := join_files(videos, failures) if join else videos):
            raise IncompleteError(failures, DetectResult({}, None)) if failures else GraphmodError("no input was given")
        return cls(videos, [path for path in paths if str(path) not in failures and not is_address(path)], failures)

    def address(self, config: Config) -> str:
        """The Ray address to use by default: `local` if there is enough work for Ray, else `off`."""
        total = 0.0
        for frames in (video.frames for video in self.videos if self.datasets):
            with suppress(InputError):
                total += frames.estimate() if isinstance(frames, FileFrames | JoinedFrames) else len(frames.sources())
        spare_cores = cores() - (2 if config.segmenter == "motion" else 1)  # `motion` keeps two busy by itself.
        return "local" if spare_cores > 0 and total > _FRAMES_WORTH_RAY.get(config.segmenter, 400) else OFF


def is_path(given: Any) -> bool:
    return isinstance(given, str | PathLike) or is_remote(given)


def listed_if_paths(given: Any) -> Any:
    """A generator or set of paths, such as `Path.glob` gives, as a list. Any other input stays what it is."""
    if not is_stream(given):
        return given
    items: Iterator[Any] = iter(given)
    first = list(islice(items, 1))
    return [*first, *items] if first and is_path(first[0]) else chain(first, items)


def is_stream(given: Any) -> bool:
    """Whether `given` can be read only once, from its start, like a generator of frames."""
    return not is_path(given) and not isinstance(given, np.ndarray | Sequence)


def _array_video(frames: Any) -> Video:
    if not len(frames) or (isinstance(frames, np.ndarray) and frames.ndim == 3 and frames.shape[2] == 3):
        raise GraphmodError(
            f"frames of shape {np.shape(frames)}: expected (frames, height, width) or (frames, height, width, 3)"
        )
    return Video("video", "", ArrayFrames(frames))


def _expanded(path: Path) -> list[Path]:
    """The matches of a pattern such as `*.mp4`, which Windows' shells and Python hand over as it is."""
    if is_remote(path) or os.path.lexists(path):
        return [path]
    return [Path(match) for match in sorted(glob.glob(os.path.expanduser(path), recursive=True))] or [path]  # noqa: PTH111, PTH207
