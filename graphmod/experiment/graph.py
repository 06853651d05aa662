"""Stage 2: node tables in, one graph out."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from graphmod.config import Config
from graphmod.errors import GraphmodError
from graphmod.experiment.protocols import takes_part
from graphmod.features.sets import width_of
from graphmod.graph.build import TrackedNodes, joined, standardise
from graphmod.graph.crossing import crossing_graph
from graphmod.graph.knn.neighbors import nearest_neighbors
from graphmod.places import is_remote
from graphmod.runner import Runner
from graphmod.store.files import is_whole, read_table, write_table
from graphmod.store.fingerprint import fingerprint
from graphmod.store.nodes import count_nodes, read_columns, read_features, read_nodes
from graphmod.store.schemas import EDGES, VERTICES
from graphmod.store.spilled import Matrix, stacked
from graphmod.store.workspace import VideoRecord, Workspace
from graphmod.threads import cores, in_threads, slices
from graphmod.track.stored import stored_tracks

MAX_NODES = 20_000_000


def finished_videos(workspace: Workspace) -> list[VideoRecord]:
    if "nodes" not in workspace.manifest.stages:
        raise GraphmodError(f"{workspace.paths.root}: its nodes are unfinished; repeat the command that began them")
    return workspace.manifest.videos


def graph_videos(workspace: Workspace) -> list[VideoRecord]:
    """The videos in the graph, in the order of its nodes."""
    config = workspace.config
    return [video for video in finished_videos(workspace) if takes_part(video, config)]


def spans_of(workspace: Workspace, videos: Sequence[VideoRecord]) -> dict[str, slice]:
    """Each video's nodes in the graph."""
    edges = np.cumsum([0, *(count_nodes(workspace.paths, video) for video in videos)]).tolist()
    return {video.name: slice(edges[at], edges[at + 1]) for at, video in enumerate(videos)}


def tracked_nodes(workspace: Workspace, video: VideoRecord) -> TrackedNodes:
    return TrackedNodes.of(read_nodes(workspace.paths, video), stored_tracks(workspace.paths, video))


def load_vectors(workspace: Workspace, videos: Sequence[VideoRecord]) -> tuple[Matrix, list[TrackedNodes]]:
    """Every node's vector, and with invariant features each video's tracks."""
    if workspace.config.features == "invariant":
        tracks = [tracked_nodes(workspace, video) for video in videos]
        return standardise(np.concatenate([video.vectors for video in tracks])), tracks
    paths, width = workspace.paths, width_of(workspace.config.features)
    chunks = [(video.name, chunk) for video in videos for chunk in video.chunks]
    batches = (chunks[some] for some in slices(len(chunks), 8 * cores()))
    parts = (part for batch in batches for part in in_threads(lambda at: read_features(paths, *at, width), batch))
    shape = sum(count_nodes(paths, video) for video in videos), width
    return stacked(parts, shape, None if is_remote(paths.root) else paths.root), []


def graph_key(workspace: Workspace) -> str:
    config, videos = workspace.config, graph_videos(workspace)
    return fingerprint([[chunk.key for chunk in video.chunks] for video in videos], config.graph, config.seed)


def connect(
    vectors: Matrix, tracks: Sequence[TrackedNodes], spans: Mapping[str, slice], config: Config, runner: Runner
) -> sp.csr_array:
    """The graph's weights: edges between neighbours, along tracks and across videos."""
    device = "cuda" if config.device == "cuda" else "cpu"
    found = nearest_neighbors(
        vectors, config.graph.k, engine=config.graph.engine, seed=config.seed, device=device, runner=runner
    )
    weights = joined(*found, tracks, config.graph)
    del found
    return (
        weights + crossing_graph(vectors, spans.values(), config.graph.cross_k, config.seed)
        if config.graph.cross_k
        else weights
    )


def build_graph(workspace: Workspace, runner: Runner) -> None:
    config, paths, videos, key = workspace.config, workspace.paths, graph_videos(workspace), graph_key(workspace)
    if workspace.is_current("graph", key) and is_whole(paths.edges) and is_whole(paths.vertices):
        return
    if not videos:
        raise GraphmodError(f"protocol {config.protocol}: none of the workspace's videos takes part in it")
    if (nodes := sum(count_nodes(paths, video) for video in videos)) > MAX_NODES:
        raise GraphmodError(f"{paths.root}: has {nodes:,} nodes, above the limit of {MAX_NODES:,} in one graph")
    with workspace.stage("graph", key):
        vectors, tracks = load_vectors(workspace, videos)
        weights = connect(vectors, tracks, spans_of(workspace, videos), config, runner)
        del vectors
        upper = sp.triu(weights, 1, format="coo")
        write_table(paths.edges, pa.table([upper.row, upper.col, upper.data], schema=EDGES))
        vertices = pa.concat_tables(read_columns(paths, video, ["video", "frame"]) for video in videos)
        ids = np.concatenate([video.tracks + 1 for video in tracks]) if tracks else np.zeros(len(vertices), np.int32)
        write_table(paths.vertices, pa.table([*vertices.columns, ids], schema=VERTICES))


def load_weights(workspace: Workspace, nodes: int) -> sp.csr_array:
    source, target, weight = (column.to_numpy() for column in read_table(workspace.paths.edges).columns)
    upper = sp.csr_array((weight, (source, target)), (nodes, nodes))
    return upper + upper.T
