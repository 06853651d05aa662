"""The unit of work on a whole video: one chunk of its frames, from the `NodeMaker` to a stored table."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from graphmod.detection.first_pass import CHUNK, FirstPass
from graphmod.detection.node_maker import NodeMaker
from graphmod.features.sets import features_key
from graphmod.store.files import is_whole, read_table, write_table
from graphmod.store.fingerprint import fingerprint
from graphmod.store.manifest import Chunk, VideoRecord
from graphmod.store.nodes import Nodes, by_frame
from graphmod.store.schemas import INSTANCES, NODES, to_lists

_NO_TRUTH = "0" * 16


@dataclass
class ChunkMaker:
    """Does only what is missing: new features reuse the instances. An experiment's subclass adds the labels."""

    maker: NodeMaker
    segmenter_key: str

    def plan(self, first_pass: FirstPass, frames: range) -> VideoRecord:
        """The video's record, with these frames cut into chunks at multiples of `CHUNK`."""
        video, chunks = first_pass.video, []
        for at in range(frames.start // CHUNK * CHUNK, frames.stop, CHUNK):
            start, stop = max(at, frames.start), min(at + CHUNK, frames.stop)
            key = fingerprint(
                self._instances_key(first_pass, range(start, stop)), features_key(self.maker.config.features)
            )
            chunks.append(Chunk(start=start, stop=stop, key=key, truth_key=_NO_TRUTH))
        found = dict(first_pass.footage(), key=first_pass.key, size=first_pass.timeline.size, chunks=chunks)
        return VideoRecord(name=video.name, category=video.category, labelled=False, **found)

    def is_done(self, first_pass: FirstPass, chunk: Chunk) -> bool:
        return is_whole(first_pass.paths.table("nodes", first_pass.video.name, chunk))

    def make(self, first_pass: FirstPass, chunk: Chunk) -> None:
        write_table(first_pass.paths.table("nodes", first_pass.video.name, chunk), self.table(first_pass, chunk))

    def table(self, first_pass: FirstPass, chunk: Chunk) -> pa.Table:
        """The chunk's node table, with every label 0."""
        indices = chunk.indices
        path = first_pass.paths.cached("instances", self._instances_key(first_pass, indices))
        known = (found for _, found in by_frame(read_table(path), indices)) if is_whole(path) else None
        frames = self.maker.make(first_pass, indices, known)
        rows = [{"frame": at + 1, **one.to_row()} for at, f in enumerate(frames, chunk.start) for one in f.instances]
        instances = pa.Table.from_pylist(rows, INSTANCES)
        if known is None:
            write_table(path, instances)
        nodes = Nodes.of(indices, first_pass.times[indices], first_pass.timeline.size, frames)
        steps, labels = pa.FixedSizeListArray.from_arrays(nodes.steps.ravel(), 4), np.zeros(len(rows), np.int8)
        columns = [*instances.columns, steps, to_lists(nodes.features), labels, nodes.times]
        return pa.table([[first_pass.video.name] * len(rows), *columns], schema=NODES)

    def _instances_key(self, first_pass: FirstPass, indices: range) -> str:
        video = first_pass.video
        return fingerprint(first_pass.motion_key, video.name, video.roi, self.segmenter_key, indices)
