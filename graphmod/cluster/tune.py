"""Run a sweep's trials under Ray Tune."""

import logging
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import Any
from unittest.mock import patch

import ray
from ray import tune

from graphmod.cluster.host import Host
from graphmod.cluster.pool import ATTEMPTS, unplaceable
from graphmod.config import ClusterConfig
from graphmod.errors import GraphmodError

_QUIET = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}


class _Batch(tune.Trainable):
    """One trial is one step over a whole batch of solves: starting a trial costs more than a solve."""

    def setup(self, config: dict[str, Any], boxed: list[ray.ObjectRef], items: Sequence[Any]) -> None:
        self._host, self._boxed, self._items = Host(), boxed, items

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        error = self._host.run(self._boxed, self._items[self.config["batch"]])
        return {"done": True, "failure": str(error or "")}


class _Watch(tune.Callback):
    """Passes results on, and ends a sweep whose trials can never start."""

    def __init__(self, heard: Callable[[dict[str, Any]], Any], shape: dict[str, float], config: ClusterConfig) -> None:
        self._heard, self._shape, self._config, self._working = heard, shape, config, time.monotonic()
        self.error: GraphmodError | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles callbacks to restore experiments. Graphmod resumes from its own files instead.

    def on_trial_result(self, iteration: int, trials: list[Any], trial: Any, result: dict[str, Any], **_: Any) -> None:
        if result.get("failure"):
            self._fail(GraphmodError(result["failure"]))
        self._heard(result)

    def on_step_begin(self, iteration: int, trials: list[Any], **_: Any) -> None:
        if any(trial.status == "RUNNING" for trial in trials):
            self._working = time.monotonic()
        elif time.monotonic() > self._working + self._config.patience:
            self._fail(unplaceable(self._shape, self._config))

    def _fail(self, error: GraphmodError) -> None:
        self.error = error
        raise error


def fit(
    trainable: Any,
    space: dict[str, Any],
    heard: Callable[[dict[str, Any]], Any],
    shape: dict[str, float],
    config: ClusterConfig,
    **options: Any,
) -> tune.ResultGrid:
    """Run a Tuner quietly, calling `heard` with each result. `options` go to its TuneConfig."""
    watch = _Watch(heard, shape, config)
    # Trials keep no checkpoints, so Tune's own folder need not be shared between nodes.
    with (
        tempfile.TemporaryDirectory(prefix="graphmod-tune-") as folder,
        patch.dict(os.environ, _QUIET),
        # It looks for the files of the loggers that are turned off.
        patch.object(logging.getLogger("ray.tune.analysis.experiment_analysis"), "disabled", True),
    ):
        tuner = tune.Tuner(
            tune.with_resources(trainable, tune.PlacementGroupFactory([shape])),
            param_space=space,
            tune_config=tune.TuneConfig(reuse_actors=True, **{"max_concurrent_trials": config.max_workers} | options),
            run_config=tune.RunConfig(
                storage_path=folder,
                verbose=0,
                callbacks=[watch],
                failure_config=tune.FailureConfig(max_failures=ATTEMPTS - 1),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        )
        try:
            results = tuner.fit()
        except Exception:
            if watch.error:  # Tune wraps some of what a callback raises.
                raise watch.error from None
            raise
    if results.errors:
        raise results.errors[0]
    return results


def run_trials(
    job: Callable[[Any], None],
    items: Sequence[Any],
    done: Callable[[Any], Any],
    shape: dict[str, float],
    config: ClusterConfig,
) -> None:
    trainable = tune.with_parameters(_Batch, boxed=[ray.put(job)], items=items)
    space = {"batch": tune.grid_search(list(range(len(items))))}
    fit(trainable, space, lambda result: done(items[result["config"]["batch"]]), shape, config)
