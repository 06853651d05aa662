"""What must be known about a whole video before its chunks can be worked on apart."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from graphmod.errors import GraphmodError
from graphmod.features.median import temporal_median
from graphmod.features.sets import grey
from graphmod.motion.background import Background
from graphmod.motion.clip import Clip, sample_backgrounds
from graphmod.places import place
from graphmod.store.files import is_whole, read_arrays, write_arrays
from graphmod.store.fingerprint import fingerprint
from graphmod.store.workspace import Layout, Workspace
from graphmod.video.dataset import Video, find_videos
from graphmod.video.frames import Timeline

CHUNK = 256
"""Frames in a unit of work."""
SPAN = 16 * CHUNK
"""Frames that share their backgrounds. Longer videos get new ones, which follow the light."""


@dataclass
class FirstPass:
    """A video's timeline, backgrounds and median, each computed once and kept in the workspace."""

    video: Video
    key: str
    paths: Layout

    @classmethod
    def of(cls, video: Video, paths: Layout) -> "FirstPass":
        return cls(video, fingerprint(video.frames.sources()), paths)

    def file(self, part: str, start: int = 0) -> Path:
        """Where the `timeline`, the `median` or the `backgrounds` of the frame at `start` are kept."""
        return self.paths.cached(
            "surveys", f"{self.key}-{part}-{self.span(start).start if part == 'backgrounds' else 0}"
        )

    def span(self, index: int) -> range:
        """The frames that share backgrounds with the one at `index`. A short tail joins the span before it."""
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

    def backgrounds(self, start: int) -> list[Background]:
        if not is_whole(path := self.file("backgrounds", start)):
            found = sample_backgrounds(self.video.frames, self.timeline, self.span(start))
            write_arrays(path, {"views": np.array([[view.colour, view.history] for view in found])})
        return [Background(*view) for view in read_arrays(path)["views"]]

    def clip(self, indices: range, proposer: str) -> Clip:
        video = self.video
        return Clip(video.name, indices, video.frames, self.timeline, lambda: self.backgrounds(indices.start), proposer)


def first_passes_of(workspace: Workspace) -> dict[str, FirstPass]:
    """The workspace's videos that are still where they were, unchanged."""
    keys = {video.name: video.key for video in workspace.manifest.videos}
    found: dict[str, FirstPass] = {}
    for dataset in workspace.manifest.datasets:
        with suppress(GraphmodError):
            first_passes = (FirstPass.of(video, workspace.paths) for video in find_videos([place(dataset)]))
            found |= {
                first_pass.video.name: first_pass
                for first_pass in first_passes
                if keys.get(first_pass.video.name) == first_pass.key
            }
    return found
