"""Score the nodes of a new video through its graph.

The model gives each node a first score p. Along tracks these are smoothed to the z that minimises
|z - p|^2 + z' L z. Labels (the user's answers, and the model's examples) then correct their surroundings: their
errors spread as a variational spline over a graph of track tracklets. On single nodes they would stay inside their own
track, whose nodes are each other's nearest neighbours.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import cg

from graphmod.errors import GraphmodError
from graphmod.graph.build import TrackedNodes
from graphmod.graph.knn.neighbors import nearest_neighbors
from graphmod.graph.weights import gaussian_graph
from graphmod.learn.model import Model
from graphmod.store.nodes import Nodes, chunk_edges, read_nodes
from graphmod.store.workspace import Layout, VideoRecord
from graphmod.track.stored import stored_tracks
from graphmod.track.tracklets import Tracklets

BLOCK = 1 << 16
"""Nodes solved together, besides a chunk of context on each side. It bounds memory on long footage."""
_WIDTH, _LINK = 0.33, 0.3
"""The Gaussian's width per column, and a track edge's weight. Much wider, one answer can flip a whole video."""


def _laplacian(weights: sp.csr_array, shift: float) -> sp.csr_array:
    return sp.diags_array(weights.sum(1) + np.float32(shift), format="csr") - weights


def _solve(matrix: sp.csr_array, right: np.ndarray) -> np.ndarray:
    solution, failed = cg(matrix, right, rtol=1e-3, maxiter=5000, M=sp.diags_array(1 / matrix.diagonal()))
    if failed:
        raise GraphmodError("the graph solve did not converge")
    return solution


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
        return self.model.scaled(self.video.vectors.reshape(len(self.video.tracks), len(self.model.card.columns)))

    @cached_property
    def unaided(self) -> np.ndarray:
        if not len(self.scaled):
            return np.empty(0, np.float32)
        return _solve(_laplacian(self.video.edges(self.model.card.smoothing), 1), self.model.prior(self.scaled))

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
        free = labels == 0
        errors = np.where(free, 0, labels - np.r_[self.tracklets.mean(self.unaided), self.model.prior(examples)])
        if free.any():
            rows = _laplacian(self.weights, self.model.card.epsilon)[free]
            errors[free] = _solve(rows[:, free], -(rows @ errors))
        return np.where(answers, answers, np.clip(self.unaided + errors[self.tracklets.ids], -1, 1)).astype(np.float32)


def fields(paths: Layout, video: VideoRecord, model: Model) -> Iterator[tuple[VideoGraph, slice, slice]]:
    """A video block by block: the field, which of the video's nodes it holds, and which of those are not context."""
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
    examples, labels = [model.arrays["examples"]], [model.arrays["example_labels"]]
    for field, held, own in fields(paths, video, model) if answers.any() else ():
        given = np.zeros(len(field.scaled))
        given[own] = answers[held][own]
        signs = np.sign(field.tracklets.mean(given))
        examples.append(field.tracklets.mean(field.scaled)[signs != 0])
        labels.append(signs[signs != 0])
    return Model(
        model.card, model.arrays | {"examples": np.concatenate(examples), "example_labels": np.concatenate(labels)}
    )


def score_video(paths: Layout, video: VideoRecord, model: Model, answers: np.ndarray) -> np.ndarray:
    """Every node's score. In a video of several blocks, each block learns from the answers given in all of them."""
    if len(answers) > BLOCK:
        model = with_answers(model, paths, video, answers)
    return np.concatenate([field.scores(answers[held])[own] for field, held, own in fields(paths, video, model)])
