"""What a hyperparameter search scores: a setting's F on whole videos held out of each split's training set."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np

from graphmod.config import merge, resolve, setting
from graphmod.errors import SplitError
from graphmod.experiment.graph import graph_videos, load_vectors
from graphmod.experiment.learners import make_learner
from graphmod.experiment.protocols import Solve, make_splits, require_unseen
from graphmod.experiment.regions import Regions
from graphmod.experiment.sampling import Sampler
from graphmod.experiment.splits import Split
from graphmod.experiment.sweep import load_regions, load_sampler
from graphmod.experiment.trials import Solver
from graphmod.graph.build import TrackedNodes, joined
from graphmod.graph.crossing import crossing_graph
from graphmod.graph.knn.neighbors import nearest_neighbors
from graphmod.runner import Runner
from graphmod.store.workspace import Workspace
from graphmod.synthetic.catalogue import GENERATED

MOST_NEIGHBOURS = 60
"""The largest k that a search tries: twice the papers'."""
EVERYTHING = "unlabelled"
"""The split that trains on every video with truth. Its best settings are the ones for new videos."""
_PARTS = 3
"""Folds of the inner cross-validation. A poor trial can be stopped after the first."""


def inner_splits(split: Split, seed: int) -> list[Split]:
    """Cross-validation among a split's training videos. Its test videos take no part."""
    real = [name for name in split.train if not name.startswith(f"{GENERATED}/")]
    order = [real[at] for at in np.random.default_rng(seed).permutation(len(real))]
    parts = [Split.of(f"{split.name}.{at}", order[at::_PARTS], split.train) for at in range(min(_PARTS, len(real)))]
    if not parts or not all(part.train for part in parts):
        raise SplitError(f"split {split.name}: a search needs at least two training videos with truth")
    return parts


@dataclass
class Objective:
    """Everything that a trial needs, loaded once. Neighbours are found once, and each k takes the nearest of them."""

    settings: Mapping[str, Any]
    splits: dict[str, list[Split]]
    sampler: Sampler
    vectors: np.ndarray
    tracks: list[TrackedNodes]
    neighbours: tuple[np.ndarray, np.ndarray]
    regions: dict[str, Regions]

    @classmethod
    def of(cls, workspace: Workspace, runner: Runner | None = None) -> "Objective":
        config, videos = workspace.config, graph_videos(workspace)
        require_unseen(config)
        outer = [split for split in make_splits(videos, config) if split.name != EVERYTHING]
        outer.append(Split.of(EVERYTHING, (), (video.name for video in videos if video.labelled)))
        splits = {split.name: inner_splits(split, config.seed) for split in outer}
        vectors, tracks = load_vectors(workspace, videos)
        neighbours = nearest_neighbors(vectors, max(MOST_NEIGHBOURS, config.graph.k), seed=config.seed, runner=runner)
        regions = {video.name: load_regions(workspace.paths, video) for video in videos}
        sampler = load_sampler(workspace, videos, config)
        return cls(workspace.manifest.settings, splits, sampler, np.asarray(vectors), tracks, neighbours, regions)

    def __call__(self, split: str, trial: Mapping[str, Any]) -> Iterator[float]:
        """The mean F of the held-out videos so far, after each part of the cross-validation.

        `trial` holds settings, with `gcn.width` standing for `{"gcn": {"width": ...}}`.
        """
        config = resolve(merge(self.settings, nested(trial)))
        if config.graph.k > max(MOST_NEIGHBOURS, self.sampler.config.graph.k):
            raise SplitError(f"setting graph.k = {config.graph.k}: a search allows at most {MOST_NEIGHBOURS}")
        indices, distances = (found[:, : config.graph.k] for found in self.neighbours)
        weights, learner = joined(indices, distances, self.tracks, config.graph), config.learners[0]
        weights += crossing_graph(self.vectors, self.sampler.spans.values(), config.graph.cross_k, config.seed)
        learners = {str(learner): make_learner(learner, weights, self.vectors, config)}
        solver, figures = Solver(replace(self.sampler, config=config), learners, self.regions), []
        for part in self.splits[split]:
            scores, _ = solver.solve([Solve(part, learner, max(config.densities), 1)])
            figures += [self.regions[video].f_measure(scores[self.sampler.spans[video], 0]) for video in part.test]
            yield fmean(figures)


def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    return merge(*(setting(name, value) for name, value in flat.items()))
