"""What `detect` is given, as videos."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from graphmod.config import Config
from graphmod.detection.opening import OFF
from graphmod.detection.results import DetectResult
from graphmod.errors import GraphmodError, IncompleteError, InputError
from graphmod.places import places
from graphmod.threads import cores
from graphmod.video.arrays import ArrayFrames
from graphmod.video.dataset import Video, find_videos
from graphmod.video.files import FileFrames
from graphmod.video.frames import IntensityRange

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
    def of(cls, given: Any) -> "Inputs":
        """From paths, or from an array or list of frames."""
        if not all(isinstance(one, str | PathLike) for one in (given if isinstance(given, list | tuple) else [given])):
            return cls([_array_video(given)])
        failures: dict[str, str] = {}
        if not (videos := find_videos(paths := places(given), failures, truth=False)):
            raise IncompleteError(failures, DetectResult({}, None)) if failures else GraphmodError("no input was given")
        return cls(videos, [path for path in paths if str(path) not in failures], failures)

    def address(self, config: Config) -> str:
        """The Ray address to use by default: `local` if there is enough work for Ray, else `off`."""
        total = 0.0
        for frames in (video.frames for video in self.videos if self.datasets):
            with suppress(InputError):
                total += frames.estimate() if isinstance(frames, FileFrames) else len(frames.sources())
        spare_cores = cores() - (2 if config.segmenter == "motion" else 1)  # `motion` keeps two busy by itself.
        return "local" if spare_cores > 0 and total > _FRAMES_WORTH_RAY.get(config.segmenter, 400) else OFF


def is_stream(given: Any) -> bool:
    """Whether `given` can be read only once, from its start, like a generator of frames."""
    return not isinstance(given, PathLike | np.ndarray | Sequence)


def _array_video(frames: Any) -> Video:
    if not len(frames) or (isinstance(frames, np.ndarray) and frames.ndim == 3 and frames.shape[2] == 3):
        raise GraphmodError(
            f"frames of shape {np.shape(frames)}: expected (frames, height, width) or (frames, height, width, 3)"
        )
    samples = [np.asarray(frames[at]) for at in range(0, len(frames), max(1, len(frames) // 8))]
    return Video("video", "", ArrayFrames(frames, IntensityRange.of(samples)))
