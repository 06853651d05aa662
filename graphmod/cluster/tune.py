"""Run a sweep's trials under Ray Tune."""

import logging
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import Any

import ray
from ray import tune

from graphmod.cluster.pool import ATTEMPTS, Resources, unplaceable
from graphmod.cluster.scoped import environment, redirected
from graphmod.cluster.worker import Worker
from graphmod.config import ClusterConfig
from graphmod.errors import GraphmodError

_QUIET = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}


OnResult = Callable[[dict[str, Any]], Any]


class _Batch(tune.Trainable):
    """One trial is one step over a whole batch of solves: starting a trial costs more than a solve."""

    def setup(self, config: dict[str, Any], job_ref: list[ray.ObjectRef], items: Sequence[Any]) -> None:
        self._worker, self._job_ref, self._items = Worker(), job_ref, items

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        error = self._worker.run(self._job_ref, self._items[self.config["batch"]])
        return {"done": True, "failure": str(error or "")}


class _Monitor(tune.Callback):
    """Passes results on, and ends a sweep whose trials can never start."""

    def __init__(self, on_result: OnResult, resources: Resources, config: ClusterConfig) -> None:
        self._on_result, self._resources, self._config, self._last_busy = on_result, resources, config, time.monotonic()
        self.error: GraphmodError | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles callbacks to restore experiments. Graphmod resumes from its own files instead.

    def on_trial_result(self, iteration: int, trials: list[Any], trial: Any, result: dict[str, Any], **_: Any) -> None:
        if result.get("failure"):
            self._fail(GraphmodError(result["failure"]))
        self._on_result(result)

    def on_step_begin(self, iteration: int, trials: list[Any], **_: Any) -> None:
        if any(trial.status == "RUNNING" for trial in trials):
            self._last_busy = time.monotonic()
        elif time.monotonic() > self._last_busy + self._config.patience:
            self._fail(unplaceable(self._resources, self._config))

    def _fail(self, error: GraphmodError) -> None:
        self.error = error
        raise error


def fit(
    trainable: Any, space: dict, on_result: OnResult, resources: Resources, config: ClusterConfig, **options: Any
) -> tune.ResultGrid:
    """Run a Tuner quietly, calling `on_result` with each result. `options` go to its TuneConfig."""
    monitor = _Monitor(on_result, resources, config)
    # Trials keep no checkpoints, so Tune's own folder need not be shared between nodes.
    # Its analysis warns that it finds no files of the loggers that are turned off.
    silenced = redirected("ray.tune.analysis.experiment_analysis", logging.NullHandler())
    with tempfile.TemporaryDirectory(prefix="graphmod-tune-") as folder, environment(_QUIET), silenced:
        tuner = tune.Tuner(
            tune.with_resources(trainable, tune.PlacementGroupFactory([resources])),
            param_space=space,
            tune_config=tune.TuneConfig(reuse_actors=True, **{"max_concurrent_trials": config.max_workers} | options),
            run_config=tune.RunConfig(
                storage_path=folder,
                verbose=0,
                callbacks=[monitor],
                failure_config=tune.FailureConfig(max_failures=ATTEMPTS - 1),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        )
        try:
            results = tuner.fit()
        except Exception:
            if monitor.error:  # Tune wraps some of what a callback raises.
                raise monitor.error from None
            raise
    if results.errors:
        cause = getattr(results.errors[0], "cause", None)
        raise cause if isinstance(cause, GraphmodError) else results.errors[0]
    return results


def run_trials(
    job: Callable, items: Sequence[Any], done: Callable[[Any], Any], resources: Resources, config: ClusterConfig
) -> None:
    """Run `job(item)` as one Tune trial per item, and call `done(item)` here after each."""
    trainable = tune.with_parameters(_Batch, job_ref=[ray.put(job)], items=items)
    space = {"batch": tune.grid_search(list(range(len(items))))}
    fit(trainable, space, lambda result: done(items[result["config"]["batch"]]), resources, config)
