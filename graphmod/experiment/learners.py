"""The learners of a sweep, behind one call: labels in, node scores out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from graphmod.config import Config
from graphmod.device import pick_device
from graphmod.learn.gcn import Gcn
from graphmod.learn.labels import balanced
from graphmod.learn.spline import Splines


@dataclass(frozen=True)
class Task:
    """A batch of solves. Labels are 1 (moving), -1 (static) or 0 (not given)."""

    train: np.ndarray
    """(nodes, solves)."""
    validation: np.ndarray
    """(nodes,): further labels that all of the solves may stop by."""
    seeds: Sequence[int]
    wanted: np.ndarray
    """(nodes,) booleans: the nodes that need scores."""
    held_out: Sequence[str]
    """The training videos that give no labels, and that the solves are judged on."""


class Solved(NamedTuple):
    scores: np.ndarray
    """(nodes, solves). Positive is moving."""
    backend: str
    epochs: Sequence[int | None]


Learner = Callable[[Task], Solved]
"""It pickles, so one copy of its graph serves every worker."""


class SplineLearner:
    def __init__(self, weights: sp.csr_array, config: Config) -> None:
        self._splines, self._config = Splines(weights, config.spline.epsilon, config.spline.beta), config

    def __call__(self, task: Task) -> Solved:
        device = pick_device(self._config.solving_device).type
        labels = balanced(task.train) if self._config.balance else task.train
        return Solved(self._splines.solve(labels, device), self._splines.backend(device), [None] * len(task.seeds))


class GcnLearner:
    def __init__(self, weights: sp.csr_array, vectors: np.ndarray, config: Config) -> None:
        self._gcn, self._config = Gcn(weights, vectors, config.gcn), config

    def __call__(self, task: Task) -> Solved:
        device, scores = pick_device(self._config.solving_device), np.zeros(task.train.shape, np.float32)
        labels = balanced(task.train) if self._config.balance else task.train
        fit = self._gcn.fit(labels, task.validation, task.seeds, device)
        scores[task.wanted] = self._gcn.predict(fit.weights, device, np.flatnonzero(task.wanted))
        return Solved(scores, f"{'+'.join(sorted(fit.libraries))}-{device.type}", fit.epochs.tolist())
