"""The unit of work: one chunk of one video, from frames to its node and region tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from graphmod.config import Config
from graphmod.detection.first_pass import FirstPass
from graphmod.errors import GraphmodError, InputError
from graphmod.experiment.regions import frame_regions
from graphmod.features.sets import describe
from graphmod.instances import Instance
from graphmod.learn.labels import label_instances
from graphmod.segment.base import Segmenter, arguments, checked, segmenter_class
from graphmod.store.files import is_whole, read_table, write_table
from graphmod.store.fingerprint import fingerprint
from graphmod.store.nodes import by_frame
from graphmod.store.schemas import INSTANCES, NODES, REGIONS, to_lists
from graphmod.store.workspace import Chunk
from graphmod.video.truth import read_roi


@dataclass
class ChunkMaker:
    """Does only what is missing: new features reuse the instances, and new truth reuses the features."""

    config: Config
    segmenter_key: str
    videos: Sequence[str]

    @cached_property
    def segmenter(self) -> Segmenter:
        try:
            return segmenter_class(self.config.segmenter)(**arguments(self.config, self.videos))
        except InputError as error:  # No one video is at fault, so this ends the run.
            raise GraphmodError(str(error)) from error

    def instances_key(self, first_pass: FirstPass, indices: range) -> str:
        return fingerprint(first_pass.key, first_pass.video.name, first_pass.video.roi, self.segmenter_key, indices)

    def plan(self, first_pass: FirstPass, indices: range, truth_key: str) -> Chunk:
        key = fingerprint(self.instances_key(first_pass, indices), self.config.features)
        return Chunk(start=indices.start, stop=indices.stop, key=key, truth_key=truth_key)

    def make(self, first_pass: FirstPass, chunk: Chunk) -> None:
        video, indices = first_pass.video, chunk.indices
        path = first_pass.paths.table("nodes", video.name, chunk)
        earlier = next(filter(is_whole, path.parent.glob(f"{chunk.start + 1:06}-{chunk.key}-*.parquet")), None)
        table = read_table(earlier) if earlier else self._unlabelled(first_pass, indices)
        labels = np.zeros(len(table), np.int8)
        regions: dict[tuple[int, ...], np.ndarray] = {}
        if video.truth:
            frames = zip(by_frame(table, indices), video.read_truth(first_pass.timeline, indices), strict=True)
            for (rows, instances), levels in frames:
                labels[rows] = label_instances(instances, levels)
                for cover, *pixels in frame_regions(instances, levels) if levels is not None else ():
                    nodes = tuple(rows.start + at for at in cover)
                    regions[nodes] = np.add(regions.get(nodes, 0), pixels)
        moving, static = np.array(list(regions.values()), np.int64).reshape(-1, 2).T
        write_table(
            first_pass.paths.table("regions", video.name, chunk),
            pa.table([list(regions), moving, static], schema=REGIONS),
        )
        write_table(path, table.set_column(NODES.get_field_index("label"), NODES.field("label"), pa.array(labels)))

    def _unlabelled(self, first_pass: FirstPass, indices: range) -> pa.Table:
        clip, kept = (
            first_pass.clip(indices, self.config.proposer),
            first_pass.paths.cached("instances", self.instances_key(first_pass, indices)),
        )
        found: Iterable[Sequence[Instance]]
        if cached := is_whole(kept):
            found = (instances for _, instances in by_frame(read_table(kept), indices))
        else:
            found = checked(self.segmenter, clip, read_roi(first_pass.video.roi, clip.size))
        rows, features, steps = [], [], []
        described = describe(self.config.features, clip, found, first_pass.median)
        for index, (instances, values, step) in zip(indices, described, strict=True):
            rows += [{"frame": index + 1, **instance.to_row()} for instance in instances]
            features.append(values)
            steps.append(step)
        table = pa.Table.from_pylist(rows, INSTANCES)
        if not cached:
            write_table(kept, table)
        step_column = pa.FixedSizeListArray.from_arrays(np.concatenate(steps).ravel(), 4)
        columns = [*table.columns, step_column, to_lists(np.concatenate(features)), np.zeros(len(rows), np.int8)]
        return pa.table([[clip.name] * len(rows), *columns], schema=NODES)
