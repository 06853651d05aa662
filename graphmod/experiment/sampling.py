"""Which nodes lend their labels to a solve. Test videos never do."""

import zlib
from collections import Counter
from dataclasses import dataclass

import numpy as np

from graphmod.config import Config
from graphmod.errors import SplitError
from graphmod.experiment.protocols import Solve
from graphmod.experiment.splits import Split
from graphmod.synthetic.catalogue import GENERATED

LEAST_VALIDATION = 30
"""On a small dataset the papers' 1% would be a handful of nodes, too few to stop a GCN by."""


@dataclass(frozen=True)
class Sampler:
    labels: np.ndarray
    """Each node's label: 1, -1 or 0."""
    frames: np.ndarray
    """Each node's frame."""
    spans: dict[str, slice]
    """Each video's nodes."""
    config: Config
    answers: np.ndarray | None = None
    """Each node's label from the user's answers."""
    unscored: tuple[str, ...] = ()
    """The videos without truth."""

    def seed(self, solve: Solve) -> int:
        """The same for all learners, so that they are compared on the same labels."""
        return self._seed(solve.split, f"{solve.density} {solve.repetition}")

    def held_out(self, split: Split) -> tuple[str, ...]:
        """Some of the split's real training videos, which give no labels, so that its solves can be judged on them.

        The last video that has moving nodes is never among them, nor the last that has static ones.
        """
        real = [video for video in split.train if not video.startswith(f"{GENERATED}/")]
        if not self.config.hold_out or len(real) < 2:
            return ()
        classes = {video: set(np.unique(self.labels[self.spans[video]])) - {0} for video in split.train}
        sources, held = Counter(label for found in classes.values() for label in found), list[str]()
        for at in np.random.default_rng(self._seed(split, "held out")).permutation(len(real)):
            if len(held) < max(1, int(self.config.hold_out * len(real))) and all(
                sources[label] > 1 for label in classes[real[at]]
            ):
                sources.subtract(classes[real[at]])
                held.append(real[at])
        return tuple(sorted(held))

    def validation(self, split: Split) -> np.ndarray:
        """Labels of the split's validation nodes, 0 elsewhere. Every solve of a split is judged on the same ones."""
        pool = np.concatenate([self._labelled(video) for video in split.train])
        if len(pool) < 2:
            raise SplitError(f"split {split.name}: the segmenter found nothing to label in its training videos")
        wanted = max(LEAST_VALIDATION, round(self.config.validation * len(self.labels)))
        rng = np.random.default_rng(self._seed(split, "validation"))
        if self.config.balance and len(pool) >= 8:  # Half from each class, or a rare one might not be there at all.
            parts = [pool[self.labels[pool] == label] for label in (1, -1)]
            return self._only(
                np.concatenate([rng.permutation(part)[: min(wanted // 2, len(part) // 4)] for part in parts])
            )
        return self._only(rng.choice(pool, min(wanted, max(1, len(pool) // 4)), replace=False))

    def training(self, solve: Solve, validation: np.ndarray) -> np.ndarray:
        """Labels of the solve's training nodes, 0 elsewhere. Both classes are present if the pool has both.

        Answers are always among them, except those on a video that is scored and does not train.
        """
        rng = np.random.default_rng(self.seed(solve))
        pools = [nodes[validation[nodes] == 0] for nodes in map(self._labelled, solve.split.train)]
        pool = np.concatenate(pools)
        if self.config.sampling == "node":
            chosen = rng.choice(pool, min(len(pool), max(1, round(solve.density * len(self.labels)))), replace=False)
        else:
            chosen = np.concatenate([self._whole_frames(nodes, solve.density, rng) for nodes in pools])
        for label in (1, -1):
            if label not in self.labels[chosen] and len(spare := pool[self.labels[pool] == label]):
                chosen = np.append(chosen, rng.choice(spare))
        labels = self._only(chosen)
        if self.answers is not None:
            for span in (self.spans[video] for video in (*solve.split.train, *self.unscored)):
                np.copyto(labels[span], self.answers[span], where=(self.answers[span] != 0) & (validation[span] == 0))
        return labels

    def _whole_frames(self, nodes: np.ndarray, density: float, rng: np.random.Generator) -> np.ndarray:
        frames = np.unique(self.frames[nodes])
        chosen = rng.permutation(frames)[: max(1, round(density * len(frames)))]
        return nodes[np.isin(self.frames[nodes], chosen)]

    def _labelled(self, video: str) -> np.ndarray:
        return np.flatnonzero(self.labels[self.spans[video]]) + self.spans[video].start

    def _only(self, nodes: np.ndarray) -> np.ndarray:
        labels = np.zeros_like(self.labels)
        labels[nodes] = self.labels[nodes]
        return labels

    def _seed(self, split: Split, purpose: str) -> int:
        return self.config.seed << 32 | zlib.crc32(f"{split.name} {purpose}".encode())
