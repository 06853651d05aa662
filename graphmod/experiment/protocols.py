"""Which videos give labels and which are tested, and the solves that follow."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from graphmod.config import Config
from graphmod.errors import SplitError
from graphmod.experiment.cdnet import FOLD_OF, UCSD_TRAINING, cdnet_name
from graphmod.experiment.splits import Split, read_splits
from graphmod.store.workspace import VideoRecord
from graphmod.synthetic.catalogue import GENERATED

FOLDS = 4


@dataclass(frozen=True)
class Solve:
    """One learner fitted once: to a random draw, at `density`, of the labels of the split's training videos."""

    split: Split
    learner: str
    density: float
    repetition: int


@dataclass(frozen=True)
class Trial:
    """Solves of one split and learner that are worked on together."""

    key: str
    solves: tuple[Solve, ...]


def takes_part(video: VideoRecord, config: Config) -> bool:
    """Whether a video belongs in the protocol's graph."""
    if config.protocol != "ucsd" or config.splits:
        return True
    return video.ucsd or video.category.lower() in map(str.lower, (*UCSD_TRAINING, GENERATED))


def make_splits(videos: Sequence[VideoRecord], config: Config) -> list[Split]:
    """The protocol's splits of the videos that are present. Videos without truth share a last split."""
    videos = [video for video in videos if takes_part(video, config)]
    labelled = [video.name for video in videos if video.labelled]
    scored = [video for video in videos if video.labelled and video.category != GENERATED]
    unlabelled = {"unlabelled": [video.name for video in videos if not video.labelled]}
    if config.splits:
        splits = read_splits(config.splits, [video.name for video in videos], labelled)
    else:
        if config.protocol == "ucsd":
            tests = {"ucsd": [video.name for video in videos if video.ucsd]}
            if not tests["ucsd"]:
                raise SplitError("protocol ucsd: none of the datasets is UCSD (JPEGS/ beside GT_matlab/)")
        elif config.protocol == "graphbgs":
            tests = {video.name: [video.name] for video in scored} | unlabelled
        else:
            tests = _folds(scored, config.seed) | unlabelled
        splits = [Split.of(name, test, labelled) for name, test in tests.items() if test]
    for split in splits:
        if not split.train:
            needed = f"CDNet's {', '.join(UCSD_TRAINING)}" if config.protocol == "ucsd" else "a dataset with truth"
            raise SplitError(f"split {split.name}: no video with truth is left to learn from; add {needed}")
    return splits


def make_solves(videos: Sequence[VideoRecord], config: Config) -> list[Solve]:
    repetitions = range(1, config.repetitions + 1)
    return [
        Solve(split, *point)
        for split in make_splits(videos, config)
        for point in product(config.for_split(split.test).learners, sorted(config.densities), repetitions)
    ]


def _folds(videos: Sequence[VideoRecord], seed: int) -> dict[str, list[str]]:
    """CDNet's videos go to their published folds. Others are shuffled and dealt to the smallest fold."""
    names = [video.name for video in videos]
    placed = {video.name: FOLD_OF[own] for video in videos if not video.ucsd and (own := cdnet_name(video.name))}
    if len(placed) == len(names) and len(set(placed.values())) == 1:
        placed = {}  # One fold would leave nothing to train on.
    folds = [[name for name, fold in placed.items() if fold == number] for number in range(FOLDS)]
    rest = [name for name in names if name not in placed]
    for at in np.random.default_rng(seed).permutation(len(rest)):
        min(folds, key=len).append(rest[at])
    return {str(number): fold for number, fold in enumerate(folds, 1)}
