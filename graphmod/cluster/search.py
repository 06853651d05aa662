"""A hyperparameter search under Ray Tune: Optuna proposes settings, and poor trials stop early."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import optuna
import ray
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch

from graphmod.cluster.pool import capacity
from graphmod.cluster.tune import fit
from graphmod.cluster.worker import Worker
from graphmod.config import ClusterConfig
from graphmod.errors import GraphmodError

Scorer = Callable[[Mapping[str, Any]], Iterator[float]]
"""Yields a trial's score so far after each part of its work."""


class _Trial(tune.Trainable):
    def setup(self, config: dict[str, Any], job_ref: list[ray.ObjectRef]) -> None:
        self._worker, self._job_ref = Worker(), job_ref
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._scores: Iterator[float] | None = None
        self._score = 0.0
        return True

    def step(self) -> dict[str, Any]:
        self._scores = self._scores or self._worker.run(self._job_ref, self.config)
        try:
            self._score = next(self._scores)
        except StopIteration:
            return {"f_measure": self._score, "done": True, "complete": True}
        except GraphmodError as error:  # Such as a spline that does not converge: these settings lose, others go on.
            return {"f_measure": 0.0, "done": True, "complete": False, "cause": str(error)}
        return {"f_measure": self._score, "complete": False}


def as_trainable(scorer: Scorer) -> Any:
    """A Trainable that reports `f_measure` after each step. Ray must be running."""
    if not ray.is_initialized():  # `ray.put` would start one that listens on every interface.
        raise GraphmodError("a trainable needs a running Ray: call ray.init first, or use graphmod.tune")
    return tune.with_parameters(_Trial, job_ref=[ray.put(scorer)])


def _suggest(learners: Sequence[str], trial: optuna.Trial) -> None:
    trial.suggest_int("graph.k", 5, 60, log=True)
    if trial.suggest_categorical("learners", list(learners)) == "spline":
        trial.suggest_float("spline.epsilon", 0.01, 5, log=True)
        trial.suggest_int("spline.beta", 1, 2)
    else:
        trial.suggest_int("gcn.layers", 1, 3)
        trial.suggest_int("gcn.width", 8, 64, log=True)
        trial.suggest_float("gcn.dropout", 0, 0.7)
        trial.suggest_float("gcn.learning_rate", 2e-3, 5e-2, log=True)
        trial.suggest_float("gcn.weight_decay", 1e-5, 5e-2, log=True)
        trial.suggest_categorical("gcn.normalize", ["none", "columns"])


def search(
    scorer: Scorer,
    learners: Sequence[str],
    trials: int,
    seed: int,
    done: Callable[[], Any],
    resources: dict[str, float],
    config: ClusterConfig,
) -> tuple[dict[str, Any], float]:
    """The best settings among the trials that ran to the end, and their score."""
    optuna.logging.set_verbosity(logging.ERROR)
    finished: list[dict[str, Any]] = []

    def on_result(result: dict[str, Any]) -> None:
        if result.get("done"):
            finished.append(result)
        if result["training_iteration"] == 1:
            done()

    searcher = OptunaSearch(
        partial(_suggest, learners),
        "f_measure",
        "max",
        sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=6),
    )
    options = {"search_alg": searcher, "scheduler": ASHAScheduler(reduction_factor=2), "num_samples": trials}
    # Trials that run at once cannot learn from each other.
    options["max_concurrent_trials"] = config.max_workers or max(1, min(capacity(resources), trials // 4))
    fit(as_trainable(scorer), {}, on_result, resources, config, metric="f_measure", mode="max", **options)
    if not (complete := [result for result in finished if result["complete"]]):
        raise GraphmodError(f"no trial of the search finished: {finished[0].get('cause')}")
    best = max(complete, key=lambda result: result["f_measure"])
    return dict(best["config"]), best["f_measure"]
