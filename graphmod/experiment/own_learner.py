"""A user's learner, named as `module:Class`."""

from dataclasses import replace

import numpy as np

from graphmod.config import Config
from graphmod.experiment.graph_data import Graph, checked_scores
from graphmod.experiment.learners import Solved, Task
from graphmod.plugins import own_class


class OwnLearner:
    """The class is built from `learner_options` for each solve, and its `solve(graph, seed)` gives the node scores."""

    def __init__(self, name: str, graph: Graph, config: Config) -> None:
        self._name, self._graph, self._options = name, graph, config.learner_options

    def __call__(self, task: Task) -> Solved:
        kind, scores = own_class("learners", self._name), np.empty(task.train.shape, np.float32)
        for at, seed in enumerate(task.seeds):
            given = kind(**self._options).solve(replace(self._graph, labels=task.train[:, at].copy()), seed % 2**32)
            scores[:, at] = checked_scores(given, len(scores), f"learner {self._name}")
        return Solved(scores, self._name, [None] * len(task.seeds))
