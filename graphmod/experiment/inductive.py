"""The `inductive` learner: `detect`'s graph model, fitted further to a solve's labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from graphmod.config import Config
from graphmod.experiment.learners import Solved, Task
from graphmod.experiment.regions import Regions
from graphmod.experiment.sampling import Sampler
from graphmod.experiment.shipped import shipped_for
from graphmod.graph.build import TrackedNodes
from graphmod.learn.classify import VideoGraph
from graphmod.learn.fitting import FURTHER, Effort, Example, fit_model
from graphmod.learn.model import Model
from graphmod.synthetic.catalogue import GENERATED


def effort_of(config: Config) -> Effort:
    return replace(FURTHER, **config.inductive.model_dump(exclude_none=True))


class InductiveLearner:
    """Each video is scored on its own graph, as by `detect`.

    A fit that scores worse than the shipped weights on the held-out videos is discarded. Generated scenes teach it
    nothing, since the shipped weights know real footage.
    """

    def __init__(self, videos: Sequence[TrackedNodes], sampler: Sampler, regions: Mapping[str, Regions]) -> None:
        config, self._spans, self._answers = sampler.config, sampler.spans, sampler.answers
        self._videos, self._regions = dict(zip(self._spans, videos, strict=True)), regions
        self._start, self._effort = shipped_for(config), effort_of(config)

    def __call__(self, task: Task) -> Solved:
        scores, steps = np.zeros(task.train.shape, np.float32), []
        wanted = [name for name, span in self._spans.items() if task.wanted[span].any()]
        unfitted = self._scores(self._start, wanted)
        for at, seed in enumerate(task.seeds):
            examples = self._examples(task.train[:, at])
            fitted = (
                self._scores(fit_model(examples, self._start, seed, self._effort), wanted) if examples else unfitted
            )
            is_kept = bool(examples) and self._f(fitted, task.held_out) >= self._f(unfitted, task.held_out)
            scores[:, at] = fitted if is_kept else unfitted
            steps.append(self._effort.steps if is_kept else 0)
        return Solved(scores, "numba+scipy-cpu", steps)

    def _examples(self, labels: np.ndarray) -> list[Example]:
        """The pixels under the labelled nodes. A user's answer counts as the node's whole box."""
        examples = []
        for name, span in self._spans.items():
            if (own := labels[span]).any() and not name.startswith(f"{GENERATED}/"):
                video, pixels = self._videos[name], self._regions[name].node_pixels
                if self._answers is not None:
                    areas = (video.nodes.boxes[:, 2:] - video.nodes.boxes[:, :2]).prod(1, keepdims=True)
                    pixels = np.where(self._answers[span, None], np.c_[own > 0, own < 0] * areas, pixels)
                examples.append(Example(video, pixels * (own != 0)[:, None]))
        return examples

    def _scores(self, model: Model, videos: Sequence[str]) -> np.ndarray:
        scores = np.zeros(max(span.stop for span in self._spans.values()), np.float32)
        for name in videos:
            scores[self._spans[name]] = VideoGraph(self._videos[name], model).scores()
        return scores

    def _f(self, scores: np.ndarray, videos: Sequence[str]) -> float:
        return fmean([self._regions[name].f_measure(scores[self._spans[name]]) for name in videos] or [0])
