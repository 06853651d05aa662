"""What must be known about a whole video before its chunks can be worked on apart."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from graphmod.features.median import temporal_median
from graphmod.features.sets import grey
from graphmod.motion.background import SAMPLES, Background
from graphmod.motion.sampler import BackgroundSampler
from graphmod.store.content import content_hash, opening_hash
from graphmod.store.files import is_whole, read_arrays, read_table, write_arrays, write_table
from graphmod.store.fingerprint import fingerprint
from graphmod.store.layout import Layout
from graphmod.store.manifest import Footage
from graphmod.video.dataset import Video
from graphmod.video.frames import READER, Timeline, spaced
from graphmod.video.joined import JoinedFrames

CHUNK = 256
"""Frames in a unit of work."""
SPAN = 16 * CHUNK
"""Frames that share their backgrounds. Longer videos get new ones, which follow the light."""


@dataclass
class FirstPass:
    """A video's timeline, content hashes, backgrounds and median, each made once and kept in the workspace's cache.

    Only `scan`, `make_backgrounds` and `median` decode frames. The rest reads what they stored.
    """

    video: Video
    key: str
    """Fingerprint of its frames."""
    paths: Layout
    fps: float | None = None
    """A frame rate that overrules the video's own."""
    motion_key: str = ""
    """Fingerprint of all that its backgrounds and motion depend on. `NodeBuilder.plan` sets it."""

    @classmethod
    def of(cls, video: Video, paths: Layout, fps: float | None = None) -> "FirstPass":
        return cls(video, fingerprint(READER, video.frames.sources()), paths, fps)

    def file(self, part: str, index: int = 0) -> Path:
        """Where the `timeline`, the `content`, the `median` or the `backgrounds` of the frame at `index` are kept."""
        key = f"{self.motion_key}-{self.span(index).start}" if part == "backgrounds" else self.key
        return self.paths.cached("first-pass", f"{key}-{part}")

    def scan(self) -> None:
        """Count the frames, note their times and hash the content, unless that has been done."""
        if not is_whole(path := self.file("timeline")):
            write_arrays(path, self.video.frames.scan().to_arrays())
        self.footage()

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline.from_arrays(read_arrays(self.file("timeline"))).at_rate(self.fps)

    @cached_property
    def times(self) -> np.ndarray:
        """The second at which each frame starts, and last where the video ends."""
        return self.timeline.times()

    @property
    def rate(self) -> float:
        """The usual frames a second."""
        return self.timeline.rate

    def footage(self) -> Footage:
        """Where the video lies, and the hashes of its content."""
        if not is_whole(path := self.file("content")):
            sources = self.video.frames.sources()
            write_table(path, pa.table({"content": [content_hash(sources)], "opening": [opening_hash(sources)]}))
        joined = (
            [str(file.path) for file in frames.files] if isinstance(frames := self.video.frames, JoinedFrames) else []
        )
        return Footage(source=str(self.video.path or ""), joined=joined, **read_table(path).to_pylist()[0])

    def span(self, index: int) -> range:
        """The frames that share backgrounds with the one at `index`. A short tail joins the span before it."""
        spans = max(1, round(self.timeline.count / SPAN))
        number = min(index // SPAN, spans - 1)
        return range(number * SPAN, self.timeline.count if number == spans - 1 else (number + 1) * SPAN)

    def make_backgrounds(self, indices: range, proposer: str) -> None:
        """Store the backgrounds of each span that holds some of these frames, in order."""
        sampler = BackgroundSampler(proposer)
        for span in dict.fromkeys(map(self.span, (*indices[::SPAN], indices[-1]))):
            if not is_whole(path := self.file("backgrounds", span.start)):
                found = sampler.update(self.video.frames, self.timeline, spaced(self.timeline.sound(span), SAMPLES))
                write_arrays(path, {"views": np.array([[view.colour, view.history] for view in found])})
            sampler.backgrounds = self.backgrounds(span.start)

    def backgrounds(self, index: int) -> list[Background]:
        """Those of the span that holds the frame at `index`, one for each lasting view."""
        return [Background(*view) for view in read_arrays(self.file("backgrounds", index))["views"]]

    def median(self) -> np.ndarray:
        """uint8 (height, width): the papers' background, which is each pixel's median grey over the whole video."""
        if not is_whole(path := self.file("median")):
            frames, timeline = self.video.frames, self.timeline
            median = temporal_median(lambda: grey(frames.read(timeline, range(timeline.count))), timeline.size)
            write_arrays(path, {"median": median})
        return read_arrays(path)["median"]
