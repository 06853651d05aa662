"""What must be known about a whole video before its chunks can be worked on apart."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from graphmod.features.median import temporal_median
from graphmod.features.sets import grey
from graphmod.motion.background import Background
from graphmod.motion.clip import Clip, sample_backgrounds
from graphmod.store.content import content_hash, opening_hash
from graphmod.store.files import is_whole, read_arrays, read_table, write_arrays, write_table
from graphmod.store.fingerprint import fingerprint
from graphmod.store.manifest import Footage
from graphmod.store.workspace import Layout
from graphmod.video.dataset import Video
from graphmod.video.frames import READER, Timeline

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
        return cls(video, fingerprint(READER, video.frames.sources()), paths)

    def file(self, part: str, start: int = 0) -> Path:
        """Where the `timeline`, the `content`, the `median` or the `backgrounds` of the frame at `start` are kept."""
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
            write_arrays(path, self.video.frames.scan().to_arrays())
        return Timeline.from_arrays(read_arrays(path))

    def footage(self) -> Footage:
        """Where the video lies, and the hashes of its content."""
        if not is_whole(path := self.file("content")):
            sources = self.video.frames.sources()
            write_table(path, pa.table({"content": [content_hash(sources)], "opening": [opening_hash(sources)]}))
        return Footage(source=str(self.video.path or ""), **read_table(path).to_pylist()[0])

    def median(self) -> np.ndarray:
        if not is_whole(path := self.file("median")):
            frames, timeline = self.video.frames, self.timeline
            median = temporal_median(lambda: grey(frames.read(timeline, range(timeline.count))), timeline.size)
            write_arrays(path, {"median": median})
        return read_arrays(path)["median"]

    def backgrounds(self, start: int) -> list[Background]:
        if not is_whole(path := self.file("backgrounds", start)):
            found = sample_backgrounds(self.video.frames, self.timeline, self.timeline.sound(self.span(start)))
            write_arrays(path, {"views": np.array([[view.colour, view.history] for view in found])})
        return [Background(*view) for view in read_arrays(path)["views"]]

    def clip(self, indices: range, proposer: str) -> Clip:
        video = self.video
        return Clip(video.name, indices, video.frames, self.timeline, lambda: self.backgrounds(indices.start), proposer)
