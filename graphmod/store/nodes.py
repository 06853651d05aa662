"""Node and region tables as arrays."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa

from graphmod.instances import Instance
from graphmod.store.files import count_rows, is_whole, read_table, write_table
from graphmod.store.schemas import SCORES, to_matrix
from graphmod.store.workspace import Chunk, Layout, VideoRecord

INSTANCE_COLUMNS = ["frame", "box", "mask", "score", "class"]


@dataclass(frozen=True)
class Nodes:
    """Consecutive nodes of one video."""

    frames: np.ndarray
    boxes: np.ndarray
    steps: np.ndarray
    features: np.ndarray

    @classmethod
    def of(cls, indices: range, described: Sequence[tuple[Sequence[Instance], np.ndarray, np.ndarray]]) -> "Nodes":
        """From each frame's instances, features and steps."""
        instances, features, steps = zip(*described, strict=True)
        frames = np.repeat(np.array(indices) + 1, [len(frame) for frame in instances])
        boxes = np.array([one.box for frame in instances for one in frame], np.int32).reshape(-1, 4)
        return cls(frames, boxes, np.concatenate(steps), np.concatenate(features))

    @classmethod
    def join(cls, parts: Sequence["Nodes"]) -> "Nodes":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def read_nodes(paths: Layout, video: str, chunk: Chunk, width: int) -> Nodes:
    table = read_table(paths.table("nodes", video, chunk), ["frame", "box", "step", "features"])
    matrices = (to_matrix(table[name], size) for name, size in (("box", 4), ("step", 4), ("features", width)))
    return Nodes(table["frame"].to_numpy(), *matrices)


def read_features(paths: Layout, video: str, chunk: Chunk, width: int) -> np.ndarray:
    return to_matrix(read_table(paths.table("nodes", video, chunk), ["features"])["features"], width)


def read_columns(paths: Layout, video: VideoRecord, columns: Sequence[str]) -> pa.Table:
    """Some columns of all of a video's nodes."""
    return pa.concat_tables(read_table(paths.table("nodes", video.name, chunk), columns) for chunk in video.chunks)


def by_frame(table: pa.Table, indices: range) -> Iterable[tuple[slice, list[Instance]]]:
    """For each frame at `indices`, its rows of a table and their instances."""
    edges = np.searchsorted(table["frame"].to_numpy(), np.arange(indices.start, indices.stop + 1) + 1).tolist()
    rows = table.select(["box", "mask", "score", "class"]).slice(edges[0], edges[-1] - edges[0]).to_pylist()
    for start, stop in pairwise(edges):
        yield slice(start, stop), [Instance.from_row(row) for row in rows[start - edges[0] : stop - edges[0]]]


def chunk_edges(paths: Layout, video: VideoRecord) -> list[int]:
    """The first of a video's nodes in each chunk, and last how many it has."""
    return list(accumulate((count_rows(paths.table("nodes", video.name, chunk)) for chunk in video.chunks), initial=0))


def count_nodes(paths: Layout, video: VideoRecord) -> int:
    return chunk_edges(paths, video)[-1]


def write_scores(paths: Layout, scores: Mapping[str, np.ndarray], keep: Collection[str] = ()) -> None:
    """Store the node scores of some videos. Of those stored before, only the videos in `keep` stay."""
    if keep and is_whole(paths.scores):
        scores = {name: old for name, old in read_scores(paths).items() if name in keep} | dict(scores)
    write_table(paths.scores, pa.table([list(scores), list(scores.values())], schema=SCORES))


def read_scores(paths: Layout) -> dict[str, np.ndarray]:
    """The node scores behind each video's masks."""
    table = read_table(paths.scores)
    return {video.as_py(): scores.values.to_numpy() for video, scores in zip(*table.columns, strict=True)}
