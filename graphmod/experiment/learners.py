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
    def __init__(self, weights: sp.csr_array, vectors: np.ndarray, sizes: np.ndarray, config: Config) -> None:
        """`sizes` is each node's area over the mean of its video.

        With `balance`, a label also weighs as the root of that. From a few videos, a GCN otherwise learns what specks
        look like, and takes a new video's objects for them.
        """
        self._gcn, self._config = Gcn(weights, vectors, config.gcn, bias=config.balance), config
        self._weights = np.sqrt(sizes, dtype=np.float32)[:, None]

    def __call__(self, task: Task) -> Solved:
        device, scores = pick_device(self._config.solving_device), np.zeros(task.train.shape, np.float32)
        train, validation = task.train, task.validation
        if self._config.balance:
            train, validation = self._by_size(balanced(train)), self._by_size(validation[:, None])[:, 0]
        fit = self._gcn.fit(train, validation, task.seeds, device)
        scores[task.wanted] = self._gcn.predict(fit.weights, device, np.flatnonzero(task.wanted))
        return Solved(scores, f"{'+'.join(sorted(fit.libraries))}-{device.type}", fit.epochs.tolist())

    def _by_size(self, labels: np.ndarray) -> np.ndarray:
        weighted = labels * self._weights
        return weighted * (np.abs(labels).sum(0) / np.maximum(np.abs(weighted).sum(0), 1e-9)).astype(np.float32)
