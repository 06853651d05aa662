"""From videos to node tables: find what is missing, and hand it to a runner."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from graphmod.config import Config
from graphmod.detection.chunk import ChunkMaker
from graphmod.detection.first_pass import CHUNK, FirstPass
from graphmod.errors import InputError
from graphmod.progress import progress
from graphmod.runner import Runner
from graphmod.segment.base import sources, wants_device
from graphmod.store.files import is_whole
from graphmod.store.fingerprint import fingerprint
from graphmod.store.layout import Layout
from graphmod.store.manifest import Chunk, VideoRecord
from graphmod.video.dataset import Video
from graphmod.video.frames import Timeline


class Task(NamedTuple):
    video: str
    part: str
    """`timeline`, `median`, `backgrounds` or `nodes`."""
    chunk: Chunk | None = None

    @property
    def size(self) -> int:
        return len(self.chunk.indices) if self.chunk else 1


@dataclass
class NodeJob:
    first_passes: dict[str, FirstPass]
    maker: ChunkMaker

    def __call__(self, task: Task) -> tuple[Task, str | None]:
        """The task, and why its video cannot be used, if so."""
        first_pass = self.first_passes[task.video]
        try:
            if task.chunk is None:
                _ = first_pass.timeline
                first_pass.footage()
            elif task.part == "median":
                first_pass.median()
            elif task.part == "backgrounds":
                first_pass.backgrounds(task.chunk.start)
            else:
                self.maker.make(first_pass, task.chunk)
        except InputError as error:
            return task, str(error)
        return task, None


def record_of(video: Video) -> VideoRecord:
    return VideoRecord(name=video.name, category=video.category, labelled=video.truth is not None, ucsd=video.ucsd)


def every_frame(name: str, timeline: Timeline) -> range:
    return range(timeline.count)


@dataclass
class NodeBuilder:
    """Call `open`, `plan` and `make` in turn. A video that cannot be read is noted in `failures` and left out."""

    paths: Layout
    config: Config
    runner: Runner
    failures: dict[str, str] = field(default_factory=dict)

    def open(self, videos: Sequence[Video]) -> list[FirstPass]:
        """Count each video's frames and hash its content, unless that has been done."""
        self._segmenter_key, first_passes = fingerprint(sources(self.config)), []
        for video in videos:
            with self.noting_failure(video.name):
                first_passes.append(FirstPass.of(video, self.paths))
        self._take(first_passes)
        unopened = [one for one in first_passes if not all(is_whole(one.file(p)) for p in ("timeline", "content"))]
        self._work("Opening videos", [Task(one.video.name, "timeline") for one in unopened])
        return [one for one in first_passes if one.video.name not in self.failures]

    def plan(
        self, first_passes: Sequence[FirstPass], wanted: Callable[[str, Timeline], range] = every_frame
    ) -> list[VideoRecord]:
        """Cut the `wanted` frames of each video into chunks. A damaged stretch is a failure, but its video stays."""
        self._take(first_passes)
        records = []
        for first_pass in first_passes:
            with self.noting_failure(name := first_pass.video.name):
                records.append(self._record(first_pass, wanted(name, first_pass.timeline)))
                self.failures |= first_pass.timeline.damage_report(name)
        self.missing = [
            Task(record.name, "nodes", chunk)
            for record in records
            for chunk in record.chunks
            if not all(is_whole(self.paths.table(kind, record.name, chunk)) for kind in ("nodes", "regions"))
        ]
        self.missing.sort(key=lambda task: -task.size)  # Short chunks last, so that workers finish together.
        return records

    def make(self, records: Sequence[VideoRecord]) -> list[VideoRecord]:
        """Make the tables that are missing, and return the videos that have all of theirs."""
        self._work("Backgrounds", self._preparations())
        gpu = bool(self.missing) and wants_device(self.config) and self.config.device != "cpu"
        self._work("Nodes", self.missing, gpu)
        return [record for record in records if record.name not in self.failures]

    @contextmanager
    def noting_failure(self, name: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.failures[name] = str(error)

    def _take(self, first_passes: Sequence[FirstPass]) -> None:
        by_name = {first_pass.video.name: first_pass for first_pass in first_passes}
        self._job = NodeJob(by_name, ChunkMaker(self.config, self._segmenter_key, list(by_name)))

    def _work(self, label: str, tasks: list[Task], gpu: bool = False) -> None:
        with progress(label, sum(task.size for task in tasks)) as advance:
            for task, failure in self.runner.map(self._job, (t for t in tasks if t.video not in self.failures), gpu):
                advance(task.size)
                if failure:
                    self.failures[task.video] = min(failure, self.failures.get(task.video, failure))

    def _record(self, first_pass: FirstPass, frames: range) -> VideoRecord:
        video = first_pass.video
        truth_key = fingerprint(video.truth and video.truth.sources())
        starts = range(frames.start // CHUNK * CHUNK, frames.stop, CHUNK)
        runs = (range(max(at, frames.start), min(at + CHUNK, frames.stop)) for at in starts)
        chunks = [self._job.maker.plan(first_pass, indices, truth_key) for indices in runs]
        found = {"key": first_pass.key, "size": first_pass.timeline.size, "chunks": chunks}
        return record_of(video).model_copy(update=first_pass.footage().model_dump() | found)

    def _preparations(self) -> list[Task]:
        """The backgrounds that the missing chunks need and that are not there yet, each once."""
        needed = {
            self._job.first_passes[task.video].file(part, task.chunk.start): task._replace(part=part)
            for part in (["median", "backgrounds"] if self.config.features == "paper" else ["backgrounds"])
            for task in self.missing
            if task.chunk
        }
        return [task for path, task in needed.items() if not is_whole(path)]
