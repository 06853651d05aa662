"""One trial of a sweep: a batch of solves of one split and learner, from drawing labels to pixel counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
import pyarrow as pa

from graphmod.device import in_fitting_batches
from graphmod.experiment.learners import Learner, Task
from graphmod.experiment.metrics import Counts
from graphmod.experiment.protocols import Solve, Trial
from graphmod.experiment.regions import Regions
from graphmod.experiment.sampling import Sampler
from graphmod.experiment.selection import selection_key
from graphmod.store.files import write_arrays, write_table
from graphmod.store.schemas import RESULTS, SOLVES
from graphmod.store.workspace import Layout


@dataclass
class Solver:
    """Draws each solve's labels, has its learner score the nodes, and judges the scores."""

    sampler: Sampler
    learners: Mapping[str, Learner]
    regions: Mapping[str, Regions]

    def solve(self, solves: Sequence[Solve], held_out: Sequence[str] = ()) -> tuple[np.ndarray, list[dict[str, Any]]]:
        """Solves of one split and learner, with no labels from the training videos that are `held_out`.

        Returns:
            Scores of shape (nodes, solves), filled in for the test videos at least, and each solve's columns of the
            tables `results` and `solves`.
        """
        sampler, split = self.sampler, solves[0].split
        labelling = replace(split, train=tuple(video for video in split.train if video not in held_out))
        validation = sampler.validation(labelling)
        train = np.column_stack([sampler.training(replace(solve, split=labelling), validation) for solve in solves])
        wanted = np.zeros(len(validation), bool) if held_out else validation != 0
        for video in (*split.test, *held_out):
            wanted[sampler.spans[video]] = True
        task = Task(train, validation, [sampler.seed(solve) for solve in solves], wanted, held_out)
        scores, backend, epochs = self.learners[solves[0].learner](task)
        by_video = [self.regions[video].f_measures(scores[sampler.spans[video]]) for video in held_out]
        rows, checked = [], np.flatnonzero(validation)
        for at, solve in enumerate(solves):
            figures, nodes = [video[at] for video in by_video], np.flatnonzero(train[:, at])
            quality = fmean(figures) if figures else _node_f(scores[checked, at] > 0, validation[checked] > 0)
            rows.append(
                {"split": split.name, "learner": solve.learner, "density": solve.density, "backend": backend}
                | {"repetition": solve.repetition, "sampling": sampler.config.sampling, "epochs": epochs[at]}
                | {"labels": len(nodes), "training_nodes": nodes, "validation_nodes": checked, "held_out": held_out}
                | {"held_out_f": figures, "validation_f": quality}
            )
        return scores, rows


def _node_f(marked: np.ndarray, moving: np.ndarray) -> float:
    return Counts(int(sum(marked & moving)), int(sum(marked & ~moving)), int(sum(~marked & moving))).metrics()[
        "f_measure"
    ]


@dataclass
class TrialJob:
    solver: Solver
    categories: dict[str, str]
    paths: Layout

    def __call__(self, trial: Trial) -> None:
        """Store a row per solve, a row per solve and test video, and the test nodes' scores of the best solve."""
        split, sampler = trial.solves[0].split, self.solver.sampler
        batches = list(in_fitting_batches(partial(self.solver.solve, held_out=sampler.held_out(split)), trial.solves))
        scores = np.hstack([part for part, _ in batches]) if len(batches) > 1 else batches[0][0]
        solves = [row for _, rows in batches for row in rows]
        best, rows = max(range(len(solves)), key=lambda at: selection_key(solves[at])), []
        for video in split.test:
            pixels = self.solver.regions[video].counts(scores[sampler.spans[video]] > 0)
            for at, (solve, counts) in enumerate(zip(solves, map(Counts._make, pixels.tolist()), strict=True)):
                figures = counts._asdict() | counts.metrics() if any(counts) else {}
                rows.append(
                    solve | {"chosen": at == best, "video": video, "category": self.categories[video]} | figures
                )
        kept = {str(at): scores[sampler.spans[video], best].astype(np.float32) for at, video in enumerate(split.test)}
        write_arrays(self.paths.cached("scores", trial.key), kept)
        write_table(self.paths.cached("solves", trial.key), pa.Table.from_pylist(solves, SOLVES))
        write_table(self.paths.cached("results", trial.key), pa.Table.from_pylist(rows, RESULTS))
