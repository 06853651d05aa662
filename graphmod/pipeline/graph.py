"""Stage 2: node tables in, one graph out."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from graphmod.errors import GraphmodError
from graphmod.evaluate.protocols import takes_part
from graphmod.features.sets import WIDTHS
from graphmod.graph.build import Followed, standardise
from graphmod.graph.neighbors import nearest_neighbors
from graphmod.graph.weights import gaussian_graph
from graphmod.runner import Runner
from graphmod.store.files import is_whole, read_table, write_table
from graphmod.store.fingerprint import fingerprint
from graphmod.store.nodes import Nodes, count_nodes, read_columns, read_nodes
from graphmod.store.schemas import EDGES, VERTICES
from graphmod.store.workspace import VideoRecord, Workspace


def graph_videos(workspace: Workspace) -> list[VideoRecord]:
    """The videos in the graph, in the order of its nodes."""
    if "nodes" not in workspace.manifest.stages:
        raise GraphmodError(f"{workspace.paths.root}: its nodes are unfinished; repeat the command that began them")
    config = workspace.config
    return [video for video in workspace.manifest.videos if takes_part(video, config)]


def spans_of(workspace: Workspace, videos: Sequence[VideoRecord]) -> dict[str, slice]:
    """Each video's nodes in the graph."""
    edges = np.cumsum([0, *(count_nodes(workspace.paths, video) for video in videos)]).tolist()
    return {video.name: slice(edges[at], edges[at + 1]) for at, video in enumerate(videos)}


def followed(workspace: Workspace, video: VideoRecord) -> Followed:
    width = WIDTHS["invariant"]
    return Followed.of(Nodes.join([read_nodes(workspace.paths, video.name, chunk, width) for chunk in video.chunks]))


def load_vectors(workspace: Workspace, videos: Sequence[VideoRecord]) -> tuple[np.ndarray, list[Followed]]:
    """Every node's vector, and with invariant features each video's tracks."""
    if workspace.config.features == "invariant":
        tracks = [followed(workspace, video) for video in videos]
        return standardise(np.concatenate([video.vectors for video in tracks])), tracks
    total, filled = sum(count_nodes(workspace.paths, video) for video in videos), 0
    vectors = np.empty((total, WIDTHS["paper"]), np.float32)
    for video in videos:
        for chunk in video.chunks:
            features = read_nodes(workspace.paths, video.name, chunk, vectors.shape[1]).features
            vectors[filled : filled + len(features)] = features
            filled += len(features)
    return vectors, []


def build_graph(workspace: Workspace, runner: Runner) -> None:
    config, paths, videos = workspace.config, workspace.paths, graph_videos(workspace)
    key = fingerprint([[chunk.key for chunk in video.chunks] for video in videos], config.graph, config.seed)
    if workspace.is_current("graph", key) and is_whole(paths.edges) and is_whole(paths.vertices):
        return
    if not videos:
        raise GraphmodError(f"protocol {config.protocol}: none of the workspace's videos takes part in it")
    with workspace.stage("graph", key):
        vectors, tracks = load_vectors(workspace, videos)
        device = "cuda" if config.device == "cuda" else "cpu"
        options = {"engine": config.graph.engine, "seed": config.seed, "device": device}
        weights = gaussian_graph(*nearest_neighbors(vectors, config.graph.k, runner=runner, **options))
        del vectors
        if tracks:
            links = [video.edges(config.graph.track_weight, config.graph.overlap_weight) for video in tracks]
            weights = weights + sp.block_diag(links, format="csr")
        upper = sp.triu(weights, 1, format="coo")
        write_table(paths.edges, pa.table([upper.row, upper.col, upper.data], schema=EDGES))
        vertices = pa.concat_tables(read_columns(paths, video, ["video", "frame"]) for video in videos)
        ids = np.concatenate([video.tracks + 1 for video in tracks]) if tracks else np.zeros(len(vertices), np.int32)
        write_table(paths.vertices, pa.table([*vertices.columns, ids], schema=VERTICES))


def load_weights(workspace: Workspace, nodes: int) -> sp.csr_array:
    source, target, weight = (column.to_numpy() for column in read_table(workspace.paths.edges).columns)
    upper = sp.csr_array((weight, (source, target)), (nodes, nodes))
    return upper + upper.T
