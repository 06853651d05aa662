"""Models that have not seen the videos that they are run on: four folds of whole videos."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import graphmod
from benchmarks.common import Options
from graphmod.detection.opening import opened
from graphmod.experiment.cdnet import FOLD_OF
from graphmod.experiment.nodes import build_nodes
from graphmod.learn.model import load_model
from graphmod.store.fingerprint import fingerprint
from graphmod.store.workspace import VideoRecord, Workspace
from training.recipe import Recipe


@dataclass(frozen=True)
class Fold:
    model_file: Path
    workspace: Workspace
    """Nodes of the test videos, made with the model's own settings."""
    videos: list[VideoRecord]


def folds(options: Options, preset: str) -> Iterator[Fold]:
    recipe = Recipe(options.datasets, options.scratch)
    for split in dict.fromkeys(solve.split for solve in graphmod.plan(options.datasets)):
        workspace = recipe.nodes(preset)
        if not (
            path := options.scratch / f"{preset}-{fingerprint(split.test, workspace.manifest.videos)}.safetensors"
        ).exists():
            recipe.model(preset, split.test).save(path)
        card = load_model(path).card
        assert not set(card.trained_on) & set(split.test)
        if card.settings["proposer"] != workspace.config.proposer:
            videos = [video for video in recipe.videos if video.name in split.test]
            with opened(options.scratch / f"{preset}-fold-{split.name}", "local", card.settings, options.datasets) as (
                workspace,
                runner,
            ):
                build_nodes(workspace, videos, runner)
        yield Fold(path, workspace, [video for video in workspace.manifest.videos if video.name in split.test])


def means(figures: Mapping[str, float]) -> dict[str, float]:
    """The mean F of each group of videos."""
    cdnet = [name for name in figures if name in FOLD_OF]
    groups = {
        "CDNet": cdnet,
        "CDNet without PTZ": [name for name in cdnet if not name.startswith("PTZ/")],
        "UCSD": [name for name in figures if name.startswith("JPEGS/")],
        "SBI": [name for name in figures if "/" not in name],
    }
    return {group: fmean(figures[name] for name in names) for group, names in groups.items() if names}
