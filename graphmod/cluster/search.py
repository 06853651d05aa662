"""A hyperparameter search under Ray Tune: Optuna proposes settings, and poor trials stop early."""

import logging
from collections.abc import Callable, Iterator, Mapping
from functools import cache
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


def _trial(config: dict[str, Any], job_ref: list[ray.ObjectRef]) -> None:
    """A function, of which Tune asks no checkpoint. A trial is short, so a restored one simply starts again."""
    scores, score = _worker().run(job_ref, config), 0.0
    if isinstance(scores, GraphmodError):
        raise scores
    try:
        for score in scores:
            tune.report({"f_measure": score, "complete": False})
    except GraphmodError as error:  # Such as a spline that does not converge: these settings lose, others go on.
        tune.report({"f_measure": 0.0, "complete": False, "cause": str(error)})
    else:
        tune.report({"f_measure": score, "complete": True})


@cache
def _worker() -> Worker:
    return Worker()


def as_trainable(scorer: Scorer) -> Any:
    """A trainable that reports `f_measure` after each step. Ray must be running."""
    if not ray.is_initialized():  # `ray.put` would start one that listens on every interface.
        raise GraphmodError("a trainable needs a running Ray: call ray.init first, or use graphmod.tune")
    return tune.with_parameters(_trial, job_ref=[ray.put(scorer)])


def search(
    scorer: Scorer,
    suggest: Callable[[optuna.Trial], None],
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
        if result["complete"] or "cause" in result:
            finished.append(result)
        if result["training_iteration"] == 1:
            done()

    searcher = OptunaSearch(
        suggest,
        "f_measure",
        "max",
        sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=6),
    )
    options = {"search_alg": searcher, "scheduler": ASHAScheduler(reduction_factor=2), "num_samples": trials}
    # Trials that run at once cannot learn from each other.
    options["max_concurrent_trials"] = config.max_workers or max(1, min(capacity(resources), trials // 4))
    fit(as_trainable(scorer), {}, on_result, resources, config, metric="f_measure", mode="max", **options)
    if not (complete := [result for result in finished if result["complete"]]):
        raise GraphmodError(f"no trial of the search finished: {finished[0]['cause']}")
    best = max(complete, key=lambda result: result["f_measure"])
    return dict(best["config"]), best["f_measure"]
