"""From whole videos to node tables: find what is missing, and hand it to a runner."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from graphmod.config import Config
from graphmod.detection.chunk import ChunkMaker
from graphmod.detection.controls import Controls
from graphmod.detection.first_pass import FirstPass
from graphmod.detection.node_maker import NodeMaker
from graphmod.errors import InputError
from graphmod.progress import progress
from graphmod.runner import Runner
from graphmod.segment.base import sources, wants_device, weights_key
from graphmod.store.files import is_whole
from graphmod.store.fingerprint import fingerprint
from graphmod.store.layout import Layout
from graphmod.store.manifest import Chunk, VideoRecord
from graphmod.video.dataset import Video


class Task(NamedTuple):
    video: str
    frames: int
    """How far it moves the progress bar."""
    work: Chunk | Callable[[FirstPass], object]
    """A chunk to make, or a step of the first pass."""


def _do(first_passes: Mapping[str, FirstPass], maker: ChunkMaker, task: Task) -> tuple[Task, str | None]:
    """Runs on a worker. Returns the task, and why its video cannot be used, if so."""
    first_pass = first_passes[task.video]
    try:
        maker.make(first_pass, task.work) if isinstance(task.work, Chunk) else task.work(first_pass)
    except InputError as error:
        return task, str(error)
    return task, None


@dataclass
class NodeBuilder:
    """Call `open`, `plan` and `make` in turn. A video that cannot be read is noted in `failures` and left out."""

    paths: Layout
    config: Config
    runner: Runner
    failures: dict[str, str]
    controls: Controls = field(default_factory=Controls)
    """Their times choose the frames."""
    chunk_maker: type[ChunkMaker] = ChunkMaker

    def open(self, videos: Sequence[Video]) -> list[FirstPass]:
        """Count each video's frames and hash its content, unless that has been done."""
        self._segmenter_key, first_passes = fingerprint(sources(self.config)), []
        for video in videos:
            with self.noting_failure(video.name):
                first_passes.append(FirstPass.of(video, self.paths, self.controls.fps))
        self._take(first_passes)
        unopened = [one for one in first_passes if not all(is_whole(one.file(p)) for p in ("timeline", "content"))]
        self._work("Opening videos", [Task(one.video.name, 1, FirstPass.scan) for one in unopened])
        return [one for one in first_passes if one.video.name not in self.failures]

    def plan(self, first_passes: Sequence[FirstPass]) -> list[VideoRecord]:
        """Cut each video into chunks, and list the `missing` ones. Damage is a failure, but its video stays."""
        self._take(first_passes)
        records, weights = [], weights_key(self.config.proposer)
        self.missing: list[Task] = []
        for first_pass in first_passes:
            name, timeline, maker = first_pass.video.name, first_pass.timeline, self._maker
            with self.noting_failure(name):
                frames = self.controls.frames(name, timeline)
                first_span = first_pass.span(frames.start)  # Each span's backgrounds may build on those before.
                first_pass.motion_key = fingerprint(first_pass.key, first_pass.fps, first_span, weights)
                records.append(record := maker.plan(first_pass, frames))
                undone = (chunk for chunk in record.chunks if not maker.is_done(first_pass, chunk))
                self.missing += [Task(name, len(chunk.indices), chunk) for chunk in undone]
                self.failures |= timeline.damage_report(name)
        return records

    def make(self, records: Sequence[VideoRecord]) -> list[VideoRecord]:
        """Make the tables that are missing, and return the videos that have all of theirs."""
        unfinished, tasks = {task.video for task in self.missing}, []
        for record in (record for record in records if record.name in unfinished):
            backgrounds = partial(FirstPass.make_backgrounds, indices=record.indices, proposer=self.config.proposer)
            tasks.append(Task(record.name, record.frames, backgrounds))
            if self.config.features == "paper":
                tasks.append(Task(record.name, record.frames, FirstPass.median))
        self._work("Backgrounds", tasks)
        gpu = bool(self.missing) and wants_device(self.config) and self.config.device != "cpu"
        # Short chunks come last, so that workers finish together.
        self._work("Nodes", sorted(self.missing, key=lambda task: -task.frames), gpu)
        return [record for record in records if record.name not in self.failures]

    @contextmanager
    def noting_failure(self, name: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.failures[name] = str(error)

    def _take(self, first_passes: Sequence[FirstPass]) -> None:
        by_name = {first_pass.video.name: first_pass for first_pass in first_passes}
        self._maker = self.chunk_maker(NodeMaker(self.config, list(by_name)), self._segmenter_key)
        self._job = partial(_do, by_name, self._maker)

    def _work(self, label: str, tasks: list[Task], gpu: bool = False) -> None:
        with progress(label, sum(task.frames for task in tasks)) as advance:
            for task, failure in self.runner.map(self._job, (t for t in tasks if t.video not in self.failures), gpu):
                advance(task.frames)
                if failure:
                    self.failures[task.video] = min(failure, self.failures.get(task.video, failure))
