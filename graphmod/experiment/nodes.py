"""Stage 1: videos in, node tables out."""

import time
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from graphmod.detection.builder import NodeBuilder
from graphmod.detection.chunk import ChunkMaker
from graphmod.detection.first_pass import FirstPass
from graphmod.detection.recognising import upgrade_answers
from graphmod.errors import GraphmodError, IncompleteError
from graphmod.experiment.regions import frame_regions
from graphmod.learn.labels import label_instances
from graphmod.runner import Runner
from graphmod.store.files import is_whole, read_table, write_table
from graphmod.store.fingerprint import fingerprint
from graphmod.store.nodes import by_frame
from graphmod.store.schemas import NODES, REGIONS
from graphmod.store.workspace import Chunk, VideoRecord, Workspace
from graphmod.video.dataset import Video


def record_of(video: Video) -> VideoRecord:
    """What a protocol needs to know of a video, before anything is read."""
    return VideoRecord(name=video.name, category=video.category, labelled=video.truth is not None, ucsd=video.ucsd)


class LabellingChunkMaker(ChunkMaker):
    """Adds each chunk's labels and regions from the truth, after its features are made. New truth reuses those."""

    def plan(self, first_pass: FirstPass, frames: range) -> VideoRecord:
        record, video = super().plan(first_pass, frames), first_pass.video
        truth_key = fingerprint(video.truth and video.truth.sources())
        for chunk in record.chunks:
            chunk.truth_key = truth_key
        return record.model_copy(update=record_of(video).model_dump(exclude_unset=True))

    def is_done(self, first_pass: FirstPass, chunk: Chunk) -> bool:
        return all(
            is_whole(first_pass.paths.table(kind, first_pass.video.name, chunk)) for kind in ("nodes", "regions")
        )

    def make(self, first_pass: FirstPass, chunk: Chunk) -> None:
        video, indices, paths = first_pass.video, chunk.indices, first_pass.paths
        path = paths.table("nodes", video.name, chunk)
        earlier = next(filter(is_whole, path.parent.glob(f"{chunk.start + 1:06}-{chunk.key}-*.parquet")), None)
        table = read_table(earlier) if earlier else self.table(first_pass, chunk)
        labels = np.zeros(len(table), np.int8)
        regions: dict[tuple[int, ...], np.ndarray] = {}
        if video.truth:
            frames = zip(by_frame(table, indices), video.read_truth(first_pass.timeline, indices), strict=True)
            for (rows, instances), truth in frames:
                labels[rows] = label_instances(instances, truth)
                for cover, *pixels in frame_regions(instances, truth) if truth is not None else ():
                    nodes = tuple(rows.start + at for at in cover)
                    regions[nodes] = np.add(regions.get(nodes, 0), pixels)
        moving, static = np.array(list(regions.values()), np.int64).reshape(-1, 2).T
        write_table(
            paths.table("regions", video.name, chunk), pa.table([list(regions), moving, static], schema=REGIONS)
        )
        write_table(path, table.set_column(NODES.get_field_index("label"), NODES.field("label"), pa.array(labels)))


def build_nodes(
    workspace: Workspace, videos: Sequence[Video], runner: Runner, bad_entries: Mapping[str, str] | None = None
) -> None:
    """Make the node tables that are missing. A video that cannot be read is recorded, with the `bad_entries`."""
    manifest, started = workspace.manifest, time.perf_counter()
    builder = NodeBuilder(
        workspace.paths, workspace.config, runner, dict(bad_entries or {}), chunk_maker=LabellingChunkMaker
    )
    first_passes = builder.open(videos)
    upgrade_answers(workspace, first_passes)
    records = builder.plan(first_passes)
    held = {name.casefold(): (name, results) for name, results in manifest.results.items()}
    for record in records:  # Splits and CDNet know a video by its name, so it cannot take another as in `detect`.
        name, results = held.get(record.name.casefold(), ("", None))
        if results and results.opening and not (name == record.name and results.is_same_video(record)):
            raise GraphmodError(f"{workspace.paths.root}: has results of another video named {name}; use a new folder")
    key = fingerprint(records)
    if builder.missing or not workspace.is_current("nodes", key) or builder.failures != manifest.failures:
        manifest.videos, manifest.failures = records, builder.failures
        with workspace.stage("nodes", key, started):
            manifest.videos = builder.make(records)
            manifest.failures = dict(sorted(builder.failures.items()))
        workspace.remove_unused_tables()
    if not manifest.videos:
        raise IncompleteError(manifest.failures)
