"""Stage 1: videos in, node tables out."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from graphmod.detection.chunk import ChunkMaker
from graphmod.detection.first_pass import CHUNK, FirstPass
from graphmod.errors import IncompleteError, InputError
from graphmod.progress import progress
from graphmod.runner import Runner
from graphmod.segment.base import sources, wants_device
from graphmod.store.files import is_whole
from graphmod.store.fingerprint import content_hash, fingerprint
from graphmod.store.workspace import Chunk, VideoRecord, Workspace
from graphmod.video.dataset import Video
from graphmod.video.frames import Timeline

_TABLE_NAME = re.compile(r"\d{6,}-[0-9a-f]{16}-[0-9a-f]{16}\.parquet")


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


def build_nodes(
    workspace: Workspace,
    videos: Sequence[Video],
    runner: Runner,
    wanted: Callable[[str, Timeline], range] = every_frame,
) -> None:
    """Make the node tables that are missing. A video that cannot be read is recorded and left out."""
    config, paths, manifest = workspace.config, workspace.paths, workspace.manifest
    maker = ChunkMaker(config, fingerprint(sources(config)), [video.name for video in videos])
    job = NodeJob({video.name: FirstPass.of(video, paths) for video in videos}, maker)
    failures: dict[str, str] = {}
    started = time.perf_counter()

    def work(label: str, tasks: list[Task], gpu: bool = False) -> None:
        with progress(label, sum(task.size for task in tasks)) as advance:
            for task, failure in runner.map(job, (task for task in tasks if task.video not in failures), gpu):
                advance(task.size)
                if failure:
                    failures[task.video] = min(failure, failures.get(task.video, failure))

    work(
        "Opening videos",
        [Task(name, "timeline") for name, s in job.first_passes.items() if not is_whole(s.file("timeline"))],
    )
    records = []
    for name in [name for name in job.first_passes if name not in failures]:
        try:
            records.append(_plan(job.first_passes[name], maker, wanted))
        except InputError as error:
            failures[name] = str(error)
    missing = [
        Task(record.name, "nodes", chunk)
        for record in records
        for chunk in record.chunks
        if not all(is_whole(paths.table(kind, record.name, chunk)) for kind in ("nodes", "regions"))
    ]
    missing.sort(key=lambda task: -task.size)  # Short chunks last, so that workers finish together.
    key = fingerprint(records)
    if missing or not workspace.is_current("nodes", key) or failures != manifest.failures:
        manifest.videos, manifest.failures = records, failures
        with workspace.stage("nodes", key, started):
            work("Backgrounds", _preparations(job, missing, config.features))
            work("Nodes", missing, bool(missing) and wants_device(config) and config.device != "cpu")
            manifest.videos = [record for record in records if record.name not in failures]
            manifest.failures = dict(sorted(failures.items()))
        _remove_stale(workspace, records)
    if not manifest.videos:
        raise IncompleteError(manifest.failures)


def _plan(first_pass: FirstPass, maker: ChunkMaker, wanted: Callable[[str, Timeline], range]) -> VideoRecord:
    video, frames = first_pass.video, wanted(first_pass.video.name, first_pass.timeline)
    truth_key = fingerprint(video.truth and video.truth.sources())
    starts = range(frames.start // CHUNK * CHUNK, frames.stop, CHUNK)
    chunks = [
        maker.plan(first_pass, range(max(at, frames.start), min(at + CHUNK, frames.stop)), truth_key) for at in starts
    ]
    found = {
        "key": first_pass.key,
        "content": content_hash(video.frames.sources()[0]),
        "size": first_pass.timeline.size,
    }
    return record_of(video).model_copy(update=found | {"chunks": chunks})


def _preparations(job: NodeJob, missing: Sequence[Task], features: str) -> list[Task]:
    """The backgrounds that these chunks need and that are not there yet, each once."""
    needed = {
        job.first_passes[task.video].file(part, task.chunk.start): task._replace(part=part)
        for part in (["median", "backgrounds"] if features == "paper" else ["backgrounds"])
        for task in missing
        if task.chunk
    }
    return [task for path, task in needed.items() if not is_whole(path)]


def _remove_stale(workspace: Workspace, records: Sequence[VideoRecord]) -> None:
    """Leave only current tables in nodes/ and regions/, so that either folder can be read as one dataset."""
    for kind in ("nodes", "regions"):
        current = {workspace.paths.table(kind, record.name, chunk) for record in records for chunk in record.chunks}
        for path in list((workspace.paths.root / kind).rglob("*.parquet")):
            if _TABLE_NAME.fullmatch(path.name) and path not in current:
                path.unlink()
