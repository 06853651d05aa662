"""The experiment commands as Python functions. Keyword arguments other than `ray` are settings of `Config`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from graphmod.config import Config, merge, resolve
from graphmod.detection.opening import opened
from graphmod.errors import IncompleteError, SplitError
from graphmod.experiment import graph as graph_stage
from graphmod.experiment import nodes as nodes_stage
from graphmod.experiment import sweep as sweep_stage
from graphmod.experiment.nodes import record_of
from graphmod.experiment.protocols import Solve, make_solves, takes_part
from graphmod.experiment.report import write_report
from graphmod.experiment.runs import check_name
from graphmod.places import Place, Places, place, places
from graphmod.runner import Runner
from graphmod.store.workspace import STAGE_FILES, Workspace
from graphmod.synthetic.catalogue import training_scene
from graphmod.video.dataset import Video, find_videos

FALLBACK_SCENES = 24


@dataclass(frozen=True)
class RunResult:
    metrics: dict[str, Any]
    """The metrics of the written masks, as `evaluate_masks` gives them."""
    masks: Path
    results: Path
    report: Path | None = None
    name: str = ""
    """The run's folder in the workspace's `runs`."""


def experiment_videos(datasets: Places, config: Config) -> tuple[list[Video], dict[str, str]]:
    """The protocol's videos, and a line for each entry that cannot be used.

    Generated scenes join the videos if asked for, or if leaving one out would leave no truth.
    """
    failures: dict[str, str] = {}
    if not (found := find_videos(places(datasets), failures)) and failures:
        raise IncompleteError(failures)
    videos = [video for video in found if takes_part(record_of(video), config)]
    scenes = config.scenes
    if scenes is None:
        scenes = FALLBACK_SCENES if sum(video.truth is not None for video in videos) < 2 else 0
    return videos + [training_scene(number) for number in range(scenes)], failures


def plan(datasets: Places, **settings: Any) -> list[Solve]:
    """The solves that `run` would do. Nothing is decoded or written."""
    config = resolve(settings)
    videos, failures = experiment_videos(datasets, config)
    with _blaming(failures):
        solves = make_solves([record_of(video) for video in videos], config)
    return _complete(failures, solves)


def plan_sweep(work: Place, **settings: Any) -> list[Solve]:
    """The solves that `sweep` would do."""
    manifest = Workspace(place(work, changing=True)).manifest
    return make_solves(manifest.videos, resolve(merge(manifest.settings, settings)))


def run(datasets: Places, work: Place, *, name: str | None = None, ray: str = "local", **settings: Any) -> RunResult:
    """All four stages. Whatever `work` already holds for these inputs and settings is reused.

    The run is kept in `work/runs/NAME`. `ray` is `local`, a cluster's address, or `off` to work in this process.
    If some videos cannot be read, the rest are finished and `IncompleteError` is raised.
    """
    config = resolve(settings)
    for learner in config.learners:  # A user's class that cannot be used fails before the long part.
        sweep_stage.learner_key(learner, config)
    videos, failures = experiment_videos(datasets, config)
    with _blaming(failures):  # Bad splits fail before the long part.
        make_solves([record_of(video) for video in videos], config)
    with opened(work, ray, settings, datasets) as (workspace, runner):
        check_name(workspace, name)
        workspace.require_own(*chain(*STAGE_FILES.values()))
        nodes_stage.build_nodes(workspace, videos, runner, failures)
        with _blaming(workspace.manifest.failures):
            result = _sweep(workspace, runner, name)
        write_report(workspace, runner, result.metrics)
        return _complete(workspace.manifest.failures, replace(result, report=workspace.paths.report))


def build_nodes(datasets: Places, work: Place, *, ray: str = "local", **settings: Any) -> None:
    """Stage 1. The settings are stored in `work` for the later stages."""
    videos, failures = experiment_videos(datasets, resolve(settings))
    with opened(work, ray, settings, datasets) as (workspace, runner):
        nodes_stage.build_nodes(workspace, videos, runner, failures)
        _complete(workspace.manifest.failures, None)


def build_graph(work: Place, *, ray: str = "local", **settings: Any) -> None:
    """Stage 2. Settings given here replace the stored ones."""
    with opened(work, ray, settings) as (workspace, runner):
        graph_stage.build_graph(workspace, runner)


def sweep(work: Place, *, name: str | None = None, ray: str = "local", **settings: Any) -> RunResult:
    """Stage 3, after stage 2 if that is out of date."""
    with opened(work, ray, settings) as (workspace, runner):
        check_name(workspace, name)
        return _sweep(workspace, runner, name)


def report(work: Place, *, ray: str = "local", **settings: Any) -> Path:
    """Stage 4, after stages 2 and 3 if they are out of date. Returns the page's path."""
    with opened(work, ray, settings) as (workspace, runner):
        write_report(workspace, runner, _sweep(workspace, runner, None).metrics)
        return workspace.paths.report


def _sweep(workspace: Workspace, runner: Runner, name: str | None) -> RunResult:
    graph_stage.build_graph(workspace, runner)
    name, metrics = sweep_stage.run_sweep(workspace, runner, name)
    return RunResult(metrics, workspace.paths.root / "masks", workspace.paths.results, name=name)


def _complete(failures: Mapping[str, str], result: Any) -> Any:
    if failures:
        raise IncompleteError(failures, result)
    return result


@contextmanager
def _blaming(failures: Mapping[str, str]) -> Iterator[None]:
    """If too few videos are left for the protocol, the cause to report is why the others failed."""
    try:
        yield
    except SplitError:
        _complete(failures, None)
        raise
