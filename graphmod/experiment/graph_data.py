"""`graphmod.load_graph`: a workspace's graph as arrays, for your own ideas."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from graphmod.errors import GraphmodError, import_extra
from graphmod.experiment.graph import graph_key, graph_videos, load_vectors, load_weights, spans_of
from graphmod.experiment.metrics import Counts, summarise
from graphmod.experiment.regions import Regions
from graphmod.experiment.sweep import load_regions
from graphmod.places import Place, place
from graphmod.store.nodes import read_columns
from graphmod.store.workspace import VideoRecord, Workspace
from graphmod.track.stored import stored_tracks


@dataclass(frozen=True)
class Graph:
    """All of an experiment's nodes, in one order."""

    features: np.ndarray
    """float32 (nodes, columns), as the built-in learners get them."""
    labels: np.ndarray
    """int8 (nodes,): 1 moving, -1 static, 0 unknown."""
    weights: sp.csr_array
    """(nodes, nodes), symmetric."""
    nodes: pd.DataFrame
    """A row per node: `id`, `video`, `category`, `frame`, `track`, `box`, `score` and `class`.

    An id is `VIDEO/FRAME/N` for that frame's Nth instance. It stays the same when other videos come and go.
    """
    truth: dict[str, tuple[slice, str, Regions]] = field(default_factory=dict, repr=False)
    """The nodes, category and pixels of each video with truth. A learner in a sweep gets none."""

    def to_pyg(self) -> Any:
        """A PyTorch Geometric `Data` with `x`, `y` (1 moving, 0 static, -1 unknown), `edge_index` and `edge_weight`."""
        data = import_extra("torch_geometric.data", "pyg")
        x, y, edges, weights = self._tensors()
        return data.Data(x, edges, y=y, edge_weight=weights)

    def to_dgl(self) -> Any:
        """A DGL graph with the node data `feat` and `label`, as `to_pyg`'s x and y, and the edge data `weight`."""
        os.environ["DGLBACKEND"] = "pytorch"
        x, y, edges, weights = self._tensors()
        graph = import_extra("dgl", "dgl").graph(tuple(edges), num_nodes=len(x))
        graph.ndata["feat"], graph.ndata["label"], graph.edata["weight"] = x, y, weights
        return graph

    def evaluate(self, scores: np.ndarray, videos: Iterable[str] | None = None) -> dict[str, Any]:
        """CDNet's metrics, in the form of `evaluate_masks`, for the masks of the nodes whose score is above 0."""
        scores, rows = checked_scores(scores, len(self.labels), "scores"), {}
        for name in self.truth if videos is None else videos:
            if name not in self.truth:
                raise GraphmodError(f"{name}: the graph has no video with truth of that name")
            span, category, regions = self.truth[name]
            counts = Counts(*regions.counts(scores[span, None] > 0)[0].tolist())
            rows[name] = {"category": category, **counts._asdict(), **counts.metrics()}
        return summarise(rows)

    def _tensors(self) -> list[Any]:
        import torch

        edges, classes = self.weights.tocoo(), np.array([0, -1, 1])[self.labels + 1]
        return list(map(torch.tensor, (self.features, classes, np.array([edges.row, edges.col], np.int64), edges.data)))


def checked_scores(scores: Any, nodes: int, source: str) -> np.ndarray:
    """A user's scores as float32 of shape (nodes,)."""
    scores = np.asarray(scores.detach().cpu() if hasattr(scores, "detach") else scores, np.float32)
    if scores.shape not in ((nodes,), (nodes, 1)) or np.isnan(scores).any():
        raise GraphmodError(f"{source}: expected a number for each of {nodes:,} nodes, and no NaN; got {scores.shape}")
    return scores.ravel()


def node_table(workspace: Workspace, videos: Sequence[VideoRecord]) -> pd.DataFrame:
    """`Graph.nodes`."""
    columns = ["video", "frame", "box", "score", "class"]
    nodes = pa.concat_tables(read_columns(workspace.paths, video, columns) for video in videos).to_pandas()
    number = nodes.groupby(["video", "frame"]).cumcount() + 1
    nodes.insert(0, "id", nodes.video + "/" + nodes.frame.astype(str) + "/" + number.astype(str))
    nodes.insert(2, "category", nodes.video.map({video.name: video.category for video in videos}))
    nodes.insert(4, "track", np.concatenate([stored_tracks(workspace.paths, video) + 1 for video in videos]))
    return nodes


def load_graph(work: Place) -> Graph:
    """The graph of a workspace that `run` or `graph` has made. `labels` holds every video's truth."""
    workspace = Workspace(place(work, changing=True))
    if not workspace.is_current("graph", graph_key(workspace)):
        raise GraphmodError(f"{work}: its graph is missing or out of date; run `graphmod graph` on it")
    videos, paths = graph_videos(workspace), workspace.paths
    spans, labels = spans_of(workspace, videos), [read_columns(paths, video, ["label"]) for video in videos]
    features = np.asarray(load_vectors(workspace, videos)[0])
    return Graph(
        features,
        pa.concat_tables(labels)["label"].to_numpy().copy(),
        load_weights(workspace, len(features)),
        node_table(workspace, videos),
        {
            video.name: (spans[video.name], video.category, load_regions(paths, video))
            for video in videos
            if video.labelled
        },
    )
