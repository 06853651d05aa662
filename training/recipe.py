"""The steps behind the shipped weights. Each keeps its result in a scratch folder, so a rerun does what is left."""

import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

import graphmod
from graphmod.experiment.train import fit_model, labelled_nodes_of
from graphmod.learn.model import Model
from graphmod.motion.proposer import proposer_file
from graphmod.store.fingerprint import fingerprint
from graphmod.store.workspace import Workspace
from graphmod.threads import cores
from graphmod.video.dataset import Video, find_videos
from training import proposer
from training.examples import close_examples, generated_examples, real_examples

SCENES, STEPS = 1500, 10_000
CLOSE_SCENES, DRAWS, TUNING_STEPS = 500, 48, 2800
NODE_SCENES = {"fast": 120, "accurate": 30}


@dataclass
class Recipe:
    datasets: Sequence[Path]
    scratch: Path

    @cached_property
    def videos(self) -> list[Video]:
        return [video for video in find_videos(self.datasets) if video.truth]

    @cached_property
    def _generated(self) -> np.ndarray:
        return generated_examples(self.scratch, SCENES, cores())

    def train_proposer(self) -> None:
        """Replace the shipped proposer that has seen only generated scenes."""
        if not (path := self.scratch / "proposer-generated.onnx").exists():
            proposer.train(self._generated, STEPS, path)
        shutil.copyfile(path, proposer_file("generated"))

    def tuned_proposer(self, without: Collection[str] = ()) -> Path:
        """That proposer tuned on the real videos, except those named."""
        if not (path := self.scratch / f"proposer-tuned-{fingerprint(sorted(without))}.onnx").exists():
            real = [real_examples(self.scratch, v, DRAWS, cores()) for v in self.videos if v.name not in without]
            generated = [self._generated, close_examples(self.scratch, CLOSE_SCENES, cores())]
            proposer.tune(proposer_file("generated"), generated, real, TUNING_STEPS, path)
        return path

    def nodes(self, preset: str) -> Workspace:
        """Nodes of the real videos and some scenes. Their proposer has seen none of them, as with a user's video."""
        work = self.scratch / f"nodes-{preset}"
        graphmod.build_nodes(list(self.datasets), work, preset=preset, scenes=NODE_SCENES[preset])
        return Workspace(work)

    def model(self, preset: str, without: Collection[str] = ()) -> Model:
        """A preset's model, fitted without the videos named. It runs on the proposer tuned without them."""
        workspace = self.nodes(preset)
        lessons = [(name, lesson) for name, lesson in labelled_nodes_of(workspace).items() if name not in without]
        name = str(self.tuned_proposer(without)) if without else "tuned"
        return fit_model(lessons, workspace.config.model_copy(update={"proposer": name}))
