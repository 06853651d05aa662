"""One trial of a sweep: a batch of solves of one split and learner, from drawing labels to pixel counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from graphmod.device import pick_device
from graphmod.experiment.metrics import Counts
from graphmod.experiment.protocols import Solve, Trial, selection_key
from graphmod.experiment.regions import Regions
from graphmod.experiment.sampling import Sampler
from graphmod.learn.gcn import Gcn
from graphmod.learn.spline import Splines
from graphmod.store.files import write_arrays, write_table
from graphmod.store.schemas import RESULTS
from graphmod.store.workspace import Layout


@dataclass
class Learners:
    """A graph ready for either learner."""

    sampler: Sampler
    splines: Splines | None
    gcn: Gcn | None

    @classmethod
    def of(cls, sampler: Sampler, weights: sp.csr_array, vectors: np.ndarray | None, spline: bool) -> "Learners":
        """The GCN is there if `vectors` are."""
        config = sampler.config
        splines = Splines(weights, config.spline.epsilon, config.spline.beta) if spline else None
        return cls(sampler, splines, None if vectors is None else Gcn(weights, vectors, config.gcn))

    def solve(self, solves: Sequence[Solve]) -> "Solved":
        """Solves of one split and learner. Scores are filled in for its test and validation nodes at least."""
        sampler, split, device = self.sampler, solves[0].split, pick_device(self.sampler.config.device)
        validation = sampler.validation(split)
        train = np.column_stack([sampler.training(solve, validation) for solve in solves])
        if solves[0].learner == "spline":
            assert self.splines
            scores, backend = self.splines.solve(train, device.type), self.splines.backend(device.type)
            epochs = [None] * len(solves)
        else:
            assert self.gcn
            fit = self.gcn.fit(train, validation, [sampler.seed(solve) for solve in solves], device)
            needed, scores = validation != 0, np.zeros(train.shape, np.float32)
            for video in split.test:
                needed[sampler.spans[video]] = True
            scores[needed] = self.gcn.predict(fit.weights, device, np.flatnonzero(needed))
            backend, epochs = f"{'+'.join(sorted(fit.libraries))}-{device.type}", fit.epochs.tolist()
        marked, moving = scores[validation != 0] > 0, validation[validation != 0, None] > 0
        checks = zip((marked & moving).sum(0), (marked & ~moving).sum(0), (~marked & moving).sum(0), strict=True)
        quality = [Counts(*counts).metrics()["f_measure"] for counts in checks]
        runs = [
            {"split": split.name, "learner": solve.learner, "backend": backend}
            | {"sampling": sampler.config.sampling, "density": solve.density, "repetition": solve.repetition}
            | {"labels": np.count_nonzero(train[:, at]), "epochs": epochs[at], "validation_f": quality[at]}
            for at, solve in enumerate(solves)
        ]
        return Solved(scores, runs)


@dataclass(frozen=True)
class Solved:
    scores: np.ndarray
    """(nodes, solves)."""
    runs: list[dict[str, Any]]
    """Each solve's columns of the results table."""


@dataclass
class TrialJob:
    learners: Learners
    regions: dict[str, Regions]
    categories: dict[str, str]
    paths: Layout

    def __call__(self, trial: Trial) -> None:
        """Store a row per solve and test video, and the test nodes' scores of the best solve."""
        solved, split = self.learners.solve(trial.solves), trial.solves[0].split
        spans, runs = self.learners.sampler.spans, solved.runs
        best, rows = max(range(len(runs)), key=lambda at: selection_key(runs[at])), []
        for video in split.test:
            pixels = self.regions[video].counts(solved.scores[spans[video]] > 0)
            for at, (run, counts) in enumerate(zip(runs, map(Counts._make, pixels.tolist()), strict=True)):
                figures = counts._asdict() | counts.metrics() if any(counts) else {}
                rows.append(run | {"chosen": at == best, "video": video, "category": self.categories[video]} | figures)
        kept = {str(at): solved.scores[spans[video], best].astype(np.float32) for at, video in enumerate(split.test)}
        write_arrays(self.paths.cached("scores", trial.key), kept)
        write_table(self.paths.cached("results", trial.key), pa.Table.from_pylist(rows, RESULTS))
