"""Nodes as arrays, and reading them and their scores from a workspace."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from graphmod.instances import Instance
from graphmod.store.files import count_rows, is_whole, read_table, write_table
from graphmod.store.schemas import SCORES, to_matrix
from graphmod.store.workspace import Chunk, Layout, VideoRecord

INSTANCE_COLUMNS = ["frame", "box", "mask", "score", "class"]


class FrameNodes(NamedTuple):
    """The nodes of one frame. The arrays are as in `Nodes`."""

    instances: Sequence[Instance]
    features: np.ndarray
    steps: np.ndarray


@dataclass(frozen=True)
class Nodes:
    """Consecutive nodes of one video, a row each, without their masks."""

    frames: np.ndarray
    """int (nodes,): counted from 1, never falling."""
    boxes: np.ndarray
    """int (nodes, 4): left, top, right, bottom in pixels."""
    steps: np.ndarray
    """float32 (nodes, 4): pixels to the next frame, as x and y from the camera's motion and x and y of its own."""
    features: np.ndarray
    """float32 (nodes, columns). A workspace keeps the columns of the release that made it."""
    times: np.ndarray
    """float64 (nodes,): seconds."""
    size: tuple[int, int]
    """The frames' height and width."""

    @property
    def period(self) -> float:
        """The usual seconds from one frame to the next, or 0 if all the nodes lie in one frame."""
        skips = np.diff(self.frames)
        return float(np.median(np.diff(self.times)[skips > 0] / skips[skips > 0])) if skips.any() else 0.0

    @classmethod
    def of(cls, indices: range, times: ArrayLike, size: tuple[int, int], frames: Sequence[FrameNodes]) -> "Nodes":
        """From the nodes of the frames at `indices`, which start at `times`."""
        instances, features, steps = zip(*frames, strict=True)
        numbers, seconds = (np.repeat(values, list(map(len, instances))) for values in (np.add(indices, 1), times))
        boxes = np.array([one.box for frame in instances for one in frame], np.int32).reshape(-1, 4)
        return cls(numbers, boxes, np.concatenate(steps), np.concatenate(features), seconds, size)

    @classmethod
    def join(cls, parts: Sequence["Nodes"]) -> "Nodes":
        columns = {f.name: np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls) if f.name != "size"}
        return cls(**columns, size=parts[0].size)


def read_nodes(paths: Layout, video: VideoRecord, chunks: slice = slice(None)) -> Nodes:
    """A video's nodes, or those of some of its chunks. With no nodes, the features have no columns either."""
    part = video.model_copy(update={"chunks": video.chunks[chunks]})
    table = read_columns(paths, part, ["frame", "box", "step", "features", "time"])
    frames, width = table["frame"].to_numpy(), len(table["features"][0]) if len(table) else 0
    # Tables of version 1 have no times, so they get those of 25 frames a second.
    times = table["time"].to_numpy() if "time" in table.column_names else (frames - 1) / 25
    boxes, steps = to_matrix(table["box"], 4), to_matrix(table["step"], 4)
    return Nodes(frames, boxes, steps, to_matrix(table["features"], width), times, video.size)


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
