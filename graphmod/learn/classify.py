"""Score the nodes of a new video through its graph.

The model's GCN gives each node a first score. Labels (the user's answers, and the model's examples) then correct their
surroundings: their errors spread as a variational spline over a graph of tracklets. On single nodes they would stay
inside their own track, whose nodes are each other's nearest neighbours.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from graphmod.graph.build import TrackedNodes
from graphmod.graph.knn.neighbors import nearest_neighbors
from graphmod.graph.weights import gaussian_graph
from graphmod.learn.laplacian import solve_laplacian
from graphmod.learn.model import EXAMPLE_ARRAYS, Model
from graphmod.motion.cues import WORKING_PIXELS
from graphmod.store.nodes import Nodes, chunk_edges, read_nodes
from graphmod.store.workspace import Layout, VideoRecord
from graphmod.track.stored import stored_tracks
from graphmod.track.tracklets import Tracklets

BLOCK = 1 << 16
"""Nodes solved together, besides a chunk of context on each side. It bounds memory on long footage."""
_NEAR_SECONDS = 5.0
"""How long a sure node vouches for doubtful ones."""
_SPECK_AREA, _SPECK_PEAK = 25, 0.9
"""A speck's largest box in working pixels, and the share of the least peak that its track must reach."""
_QUICK_SECONDS = 0.15
"""Frames that are nearer together than this show any object more than once."""
_WIDTH, _LINK = 0.33, 0.3
"""The Gaussian's width per column, and a track edge's weight. Much wider, one answer can flip a whole video."""


def _with_hysteresis(scores: np.ndarray, nodes: Nodes, tracks: np.ndarray, least_peak: float) -> np.ndarray:
    """Doubtful nodes count only near in time to a sure one. Alone, they are nearly always leaves, rain or light.

    A speck may be the codec's noise, so no other object vouches for it: its own track must get near that peak.
    Where frames come quickly, a frame with motion between frames without any is a fault of the picture.
    """
    moving, times = nodes.frames[scores > 0], nodes.times
    if 0 < nodes.period < _QUICK_SECONDS:
        accompanied = np.isin(nodes.frames, moving[:, None] + (-2, -1, 1, 2))
        scores = np.where(accompanied | (scores <= 0), scores, scores - 1)
    sure = times[scores >= least_peak]
    near = np.searchsorted(sure, times + _NEAR_SECONDS, "right") > np.searchsorted(sure, times - _NEAR_SECONDS)
    areas = (nodes.boxes[:, 2:] - nodes.boxes[:, :2]).prod(1) * min(1, WORKING_PIXELS / np.prod(nodes.size))
    near &= (areas > _SPECK_AREA) | np.isin(tracks, tracks[scores >= _SPECK_PEAK * least_peak])
    return np.where(near, scores, np.maximum(scores - np.float32(least_peak), -1))


@dataclass
class VideoGraph:
    """Some consecutive nodes of one video, ready to be scored again and again."""

    video: TrackedNodes
    model: Model

    @classmethod
    def of(cls, nodes: Nodes, tracks: np.ndarray, model: Model) -> "VideoGraph":
        return cls(TrackedNodes.of(nodes, tracks), model)

    @cached_property
    def scaled(self) -> np.ndarray:
        if not len(self.video.tracks):
            return np.empty((0, len(self.model.card.columns)), np.float32)
        return self.model.scaled(self.video.vectors, self.video.columns)

    @cached_property
    def unaided(self) -> np.ndarray:
        """The scores before any label. A model with `smoothing` takes the z that minimises |z - scores|^2 + z' L z."""
        if not len(self.scaled):
            return np.empty(0, np.float32)
        scores, smoothing = self.model.scores(self.scaled, self.video.relations), self.model.card.smoothing
        scores = solve_laplacian(self.video.edges(smoothing), 1, scores) if smoothing else scores
        least_peak = self.model.card.least_peak
        return _with_hysteresis(scores, self.video.nodes, self.video.tracks, least_peak) if least_peak else scores

    @cached_property
    def tracklets(self) -> Tracklets:
        return Tracklets.of(self.video.tracks, self.video.nodes.boxes, self.unaided > 0)

    @cached_property
    def weights(self) -> sp.csr_array:
        """Neighbour and track edges among the tracklets, then the model's examples."""
        points, links = (
            np.concatenate([self.tracklets.mean(self.scaled), self.model.arrays["examples"]]),
            self.tracklets.links.copy(),
        )
        links.resize(len(points), len(points))
        # A fixed width, since one fitted to the video would join even unlike things when there is little else.
        width = _WIDTH * points.shape[1] ** 0.5
        return gaussian_graph(*nearest_neighbors(points, self.model.card.neighbours), width) + _LINK * links

    def scores(self, answers: np.ndarray | None = None) -> np.ndarray:
        """Scores from -1 to 1, given labels of 1, -1 or 0 for each node."""
        answers, examples = np.zeros(len(self.unaided)) if answers is None else answers, self.model.arrays["examples"]
        if not len(answers) or not (answers.any() or len(examples)):
            return self.unaided
        labels = np.r_[np.sign(self.tracklets.mean(answers)), self.model.arrays["example_labels"]]
        before = np.r_[self.tracklets.mean(self.unaided), self.model.arrays["example_scores"]]
        errors = solve_laplacian(self.weights, self.model.card.epsilon, (labels - before) * (labels != 0), labels != 0)
        return np.where(answers, answers, np.clip(self.unaided + errors[self.tracklets.ids], -1, 1)).astype(np.float32)


def blocks(paths: Layout, video: VideoRecord, model: Model) -> Iterator[tuple[VideoGraph, slice, slice]]:
    """A video block by block: its graph, which of the video's nodes it holds, and which of those are not context."""
    edges = chunk_edges(paths, video)
    tracks, first = stored_tracks(paths, video), 0
    while first < len(video.chunks):
        last = max(first + 1, int(np.searchsorted(edges, edges[first] + BLOCK, "right")) - 1)
        low, high = max(0, first - 1), min(len(video.chunks), last + 1)
        nodes = read_nodes(paths, video, slice(low, high))
        yield (
            VideoGraph.of(nodes, tracks[edges[low] : edges[high]], model),
            slice(edges[low], edges[high]),
            slice(edges[first] - edges[low], edges[last] - edges[low]),
        )
        first = last


def with_answers(model: Model, paths: Layout, video: VideoRecord, answers: np.ndarray) -> Model:
    """The model with a video's answered tracklets as further examples."""
    found = [[model.arrays[name] for name in EXAMPLE_ARRAYS]]
    for graph, held, own in blocks(paths, video, model) if answers.any() else ():
        given = np.zeros(len(graph.scaled))
        given[own] = answers[held][own]
        signs = np.sign(graph.tracklets.mean(given))
        columns = graph.tracklets.mean(graph.scaled), signs, graph.tracklets.mean(graph.unaided)
        found.append([column[signs != 0] for column in columns])
    return Model(
        model.card, model.arrays | dict(zip(EXAMPLE_ARRAYS, map(np.concatenate, zip(*found, strict=True)), strict=True))
    )


def score_video(paths: Layout, video: VideoRecord, model: Model, answers: np.ndarray) -> np.ndarray:
    """Every node's score. In a video of several blocks, each block learns from the answers given in all of them."""
    if len(answers) > BLOCK:
        model = with_answers(model, paths, video, answers)
    return np.concatenate([graph.scores(answers[held])[own] for graph, held, own in blocks(paths, video, model)])
