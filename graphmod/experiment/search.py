"""What a hyperparameter search scores: a setting's F on whole videos held out of each split's training set."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

import numpy as np

from graphmod.config import NODE_SETTINGS, Config, merge, resolve, setting
from graphmod.errors import BusyError, GraphmodError, SplitError
from graphmod.experiment.api import build_nodes
from graphmod.experiment.graph import graph_videos, load_vectors
from graphmod.experiment.making import Material, make_learner
from graphmod.experiment.protocols import Solve, make_splits
from graphmod.experiment.splits import Split
from graphmod.experiment.sweep import load_regions, load_sampler
from graphmod.experiment.trials import Solver
from graphmod.graph.build import joined
from graphmod.graph.crossing import crossing_graph
from graphmod.graph.knn.neighbors import nearest_neighbors
from graphmod.runner import Runner
from graphmod.store.fingerprint import fingerprint
from graphmod.store.workspace import Workspace
from graphmod.synthetic.catalogue import GENERATED

MOST_NEIGHBOURS = 60
"""Neighbours that are found beforehand: twice the papers' k. A trial with a larger k searches again."""
EVERYTHING = "unlabelled"
"""The split that trains on every video with truth. Its best settings are the ones for new videos."""
_PARTS = 3
"""Folds of the inner cross-validation. A poor trial can be stopped after the first."""
_FIXED = ("splits", "protocol", "scenes", "repetitions", "hold_out", "baselines", "cluster", "per_split")
"""Settings that a trial does not read. All trials are scored on the same videos, by one solve on each part."""


def inner_splits(split: Split, seed: int) -> list[Split]:
    """Cross-validation among a split's training videos. Its test videos take no part."""
    real = [name for name in split.train if not name.startswith(f"{GENERATED}/")]
    order = [real[at] for at in np.random.default_rng(seed).permutation(len(real))]
    parts = [Split.of(f"{split.name}.{at}", order[at::_PARTS], split.train) for at in range(min(_PARTS, len(real)))]
    if not parts or not all(part.train for part in parts):
        raise SplitError(f"split {split.name}: a search needs at least two training videos with truth")
    return parts


@dataclass
class _Loaded:
    """One set of nodes, and their nearest neighbours, of which each trial takes its own k."""

    material: Material
    neighbours: tuple[np.ndarray, np.ndarray]

    @classmethod
    def of(cls, workspace: Workspace, config: Config, runner: Runner | None = None) -> "_Loaded":
        videos, k = graph_videos(workspace), max(MOST_NEIGHBOURS, config.graph.k)
        vectors, tracks = load_vectors(workspace, videos)
        neighbours = nearest_neighbors(vectors, k, engine=config.graph.engine, seed=config.seed, runner=runner)
        regions = {video.name: load_regions(workspace.paths, video) for video in videos}
        return cls(
            Material(workspace, load_sampler(workspace, videos, config), regions, np.asarray(vectors), tracks),
            neighbours,
        )

    def solver(self, config: Config) -> Solver:
        material, name = (
            replace(self.material, sampler=replace(self.material.sampler, config=config)),
            config.learners[0],
        )
        indices, distances = (found[:, : config.graph.k] for found in self.neighbours)
        weights = joined(indices, distances, material.tracks, config.graph)
        weights += crossing_graph(material.vectors, material.sampler.spans.values(), config.graph.cross_k, config.seed)
        return Solver(material.sampler, {name: make_learner(name, material, weights)}, material.regions)


@dataclass
class Objective:
    """Everything that a trial needs. A worker keeps the workspace's own nodes, and the last others that it loaded."""

    workspace: Workspace
    splits: dict[str, list[Split]]
    own: _Loaded
    other: dict[str, _Loaded] = field(default_factory=dict)

    @classmethod
    def of(cls, workspace: Workspace, runner: Runner | None = None) -> "Objective":
        config, videos = workspace.config, graph_videos(workspace)
        outer = [split for split in make_splits(videos, config) if split.name != EVERYTHING]
        outer.append(Split.of(EVERYTHING, (), (video.name for video in videos if video.labelled)))
        splits = {split.name: inner_splits(split, config.seed) for split in outer}
        return cls(workspace, splits, _Loaded.of(workspace, config, runner))

    def __call__(self, split: str, trial: Mapping[str, Any]) -> Iterator[float]:
        """The mean F of the held-out videos so far, after each part of the cross-validation.

        `trial` holds settings, with `gcn.width` standing for `{"gcn": {"width": ...}}`. A bad one raises at once.
        """
        if fixed := [name for name in nested(trial) if name in _FIXED]:
            raise GraphmodError(f"setting {fixed[0]}: has no effect on a trial; give it to the workspace")
        settings = merge(self.workspace.manifest.settings, nested(trial))
        config = resolve(settings)
        return self._scores(self._loaded(settings, config).solver(config), split, config)

    def _scores(self, solver: Solver, split: str, config: Config) -> Iterator[float]:
        figures = []
        for part in self.splits[split]:
            scores, _ = solver.solve([Solve(part, config.learners[0], max(config.densities), 1)])
            figures += [solver.regions[video].f_measure(scores[solver.sampler.spans[video], 0]) for video in part.test]
            yield fmean(figures)

    def _loaded(self, settings: Mapping[str, Any], config: Config) -> _Loaded:
        workspace, key = self.workspace, _search_key(config)
        if key == _search_key(workspace.config):
            return self.own
        if key not in self.other:
            if _nodes_key(config) != _nodes_key(workspace.config):
                workspace = self._with_other_nodes(settings, config)
            self.other = {key: _Loaded.of(workspace, config)}
        return self.other[key]

    def _with_other_nodes(self, settings: Mapping[str, Any], config: Config) -> Workspace:
        """A workspace in the cache for other node settings. The first trial that needs it fills it, and others wait."""
        root = self.workspace.paths.root / "cache" / "other-nodes" / _nodes_key(config)
        while True:
            try:
                build_nodes(self.workspace.manifest.datasets, root, ray="off", **settings)
                return Workspace(root)
            except BusyError:
                time.sleep(1)


def _nodes_key(config: Config) -> str:
    return fingerprint([getattr(config, name) for name in NODE_SETTINGS])


def _search_key(config: Config) -> str:
    return fingerprint(_nodes_key(config), config.graph.engine, config.seed, max(MOST_NEIGHBOURS, config.graph.k))


def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    return merge(*(setting(name, value) for name, value in flat.items()))
