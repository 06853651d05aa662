"""`graphmod.tune` and `graphmod.trainable`: search the graph's and the learners' settings."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from graphmod.cluster.runner import RayRunner
from graphmod.cluster.search import as_trainable, search
from graphmod.config import merge
from graphmod.detection.opening import opened
from graphmod.errors import GraphmodError
from graphmod.experiment.graph import graph_videos
from graphmod.experiment.protocols import make_splits
from graphmod.experiment.search import EVERYTHING, Objective, nested
from graphmod.experiment.space import search_space, suggest
from graphmod.experiment.sweep import learner_key
from graphmod.places import Place, place
from graphmod.progress import progress
from graphmod.store.files import write_bytes
from graphmod.store.fingerprint import fingerprint
from graphmod.store.workspace import Workspace


def tune(
    work: Place,
    *,
    trials: int = 20,
    space: Place | Mapping[str, Any] | None = None,
    ray: str = "local",
    **settings: Any,
) -> Path:
    """Search each split on its own, write the winners to `best.yaml` in the workspace, and return that path.

    One setting for all splits would have been chosen with some split's test videos. So each split's winner goes under
    `per_split`, and the file's own settings, chosen on every video with truth, are for new videos.
    `space` is a file or a mapping of the settings to search, each with a list of choices or a range.
    """
    with opened(work, ray, settings) as (workspace, runner):
        if not isinstance(runner, RayRunner) or trials < 1:
            raise GraphmodError(f"ray = {ray!r}, trials = {trials}: a search needs Ray and at least one trial")
        workspace.require_own("best.yaml")
        config, winners = workspace.config, {}
        searched = search_space(space if space is None or isinstance(space, Mapping) else place(space), config.learners)
        inputs = [searched, [learner_key(learner, config) for learner in searched["learners"]], config, trials]
        objective = Objective.of(workspace, runner)
        shape = runner.for_tune(config.solving_device != "cpu")
        with progress("Trials", trials * len(objective.splits)) as advance:
            for name, parts in objective.splits.items():
                key = fingerprint(
                    workspace.manifest.stages["nodes"].key, inputs, parts, objective.own.material.sampler.answers
                )
                if not (path := workspace.paths.cached("searches", key).with_suffix(".json")).exists():
                    scorer = partial(objective, name)
                    best, score = search(
                        scorer,
                        partial(suggest, searched),
                        trials,
                        config.seed,
                        partial(advance, 1),
                        shape,
                        config.cluster,
                    )
                    write_bytes(path, json.dumps({"settings": best, "held_out_f": score}).encode())
                winners[name] = json.loads(path.read_bytes())
        notes = "".join(
            f"# Split {json.dumps(name)}: F {won['held_out_f']:.3f} on held-out training videos\n"
            for name, won in winners.items()
        )
        chosen = {name: nested(won["settings"]) for name, won in winners.items()}
        tests = {split.name: split.test for split in make_splits(graph_videos(workspace), config)}
        best = merge(workspace.manifest.settings, chosen.pop(EVERYTHING))
        best["per_split"] = [{"test": list(tests[name]), "settings": own} for name, own in chosen.items()]
        with workspace.writes((path := workspace.paths.root / "best.yaml").name):
            write_bytes(path, (notes + yaml.safe_dump(best, sort_keys=False)).encode())
        return path


def trainable(work: Place, split: str = EVERYTHING) -> Any:
    """A Ray Tune trainable for your own `Tuner`. Ray must be running.

    Its config holds settings such as `{"learners": "spline", "graph.k": 20}`. It reports `f_measure`, the mean F so
    far on whole videos held out of the split's training set, once per part of a three-part cross-validation.
    Other features or another segmenter are computed once, in the workspace's cache. A mistyped setting is an error.
    """
    objective = Objective.of(Workspace(place(work, changing=True)))
    if split not in objective.splits:
        raise GraphmodError(f"split {split!r}: the workspace's splits are {', '.join(objective.splits)}")
    return as_trainable(partial(objective, split))
