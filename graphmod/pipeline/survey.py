"""What must be known about a whole video before its chunks can be worked on apart."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from graphmod.errors import GraphmodError
from graphmod.features.backdrop import Backdrop
from graphmod.features.clip import Clip, sample_backdrops
from graphmod.features.median import temporal_median
from graphmod.features.sets import grey
from graphmod.places import place
from graphmod.store.files import is_whole, read_arrays, write_arrays
from graphmod.store.fingerprint import fingerprint
from graphmod.store.workspace import Layout, Workspace
from graphmod.video.dataset import Video, find_videos
from graphmod.video.frames import Timeline

CHUNK = 256
"""Frames in a unit of work."""
SPAN = 16 * CHUNK
"""Frames that share their backdrops. Longer videos get new ones, which follow the light."""


@dataclass
class Survey:
    """A video's timeline, backdrops and median, each computed once and kept in the workspace."""

    video: Video
    key: str
    paths: Layout

    @classmethod
    def of(cls, video: Video, paths: Layout) -> "Survey":
        return cls(video, fingerprint(video.frames.sources()), paths)

    def file(self, part: str, start: int = 0) -> Path:
        """Where the `timeline`, the `median` or the `backdrops` of the frame at `start` are kept."""
        return self.paths.cached("surveys", f"{self.key}-{part}-{self.span(start).start if part == 'backdrops' else 0}")

    def span(self, index: int) -> range:
        """The frames that share backdrops with the one at `index`. A short tail joins the span before it."""
        spans = max(1, round(self.timeline.count / SPAN))
        number = min(index // SPAN, spans - 1)
        return range(number * SPAN, self.timeline.count if number == spans - 1 else (number + 1) * SPAN)

    @cached_property
    def timeline(self) -> Timeline:
        if not is_whole(path := self.file("timeline")):
            found = self.video.frames.scan()
            shape, stamps = np.array([found.count, *found.size]), np.array(found.stamps, np.int64)
            write_arrays(path, {"shape": shape, "tick": np.array([found.tick]), "stamps": stamps})
        stored = read_arrays(path)
        count, height, width = stored["shape"].tolist()
        return Timeline(count, (height, width), stored["stamps"], float(stored["tick"][0]))

    def median(self) -> np.ndarray:
        if not is_whole(path := self.file("median")):
            frames, timeline = self.video.frames, self.timeline
            median = temporal_median(lambda: grey(frames.read(timeline, range(timeline.count))), timeline.size)
            write_arrays(path, {"median": median})
        return read_arrays(path)["median"]

    def backdrops(self, start: int) -> list[Backdrop]:
        if not is_whole(path := self.file("backdrops", start)):
            found = sample_backdrops(self.video.frames, self.timeline, self.span(start))
            write_arrays(path, {"views": np.array([[view.colour, view.history] for view in found])})
        return [Backdrop(*view) for view in read_arrays(path)["views"]]

    def clip(self, indices: range, proposer: str) -> Clip:
        video = self.video
        return Clip(video.name, indices, video.frames, self.timeline, lambda: self.backdrops(indices.start), proposer)


def surveys_of(workspace: Workspace) -> dict[str, Survey]:
    """The workspace's videos that are still where they were, unchanged."""
    keys = {video.name: video.key for video in workspace.manifest.videos}
    found: dict[str, Survey] = {}
    for dataset in workspace.manifest.datasets:
        with suppress(GraphmodError):
            surveys = (Survey.of(video, workspace.paths) for video in find_videos([place(dataset)]))
            found |= {survey.video.name: survey for survey in surveys if keys.get(survey.video.name) == survey.key}
    return found
