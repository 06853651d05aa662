import numpy as np
import pytest

from graphmod.config import resolve
from graphmod.experiment.sampling import Sampler
from graphmod.experiment.selection import winner
from graphmod.experiment.splits import Split
from tests.helpers import table


def solve(learner, *figures):
    return {"learner": learner, "labels": 9, "held_out_f": figures, "validation_f": np.mean(figures or 1)}


@pytest.mark.parametrize(
    ("inductive", "spline", "expected"),
    [
        ([], [], "inductive"),
        ([0.7], [0.8], "inductive"),
        ([0.3], [0.8], "spline"),
        ([0.7] * 9, [0.8] * 9, "spline"),
        ([0.7] * 9, [1] * 8 + [0], "inductive"),
    ],
)
def test_another_learner_must_beat_the_inductive_one_clearly(inductive, spline, expected):
    assert winner([solve("spline", *spline), solve("inductive", *inductive)])["learner"] == expected


def test_without_the_inductive_learner_the_best_wins():
    assert winner([solve("spline", 0.7), solve("gcn", 0.71)])["learner"] == "gcn"


@pytest.mark.parametrize("seed", range(8))
def test_the_only_video_with_a_class_is_never_held_out_and_the_papers_hold_out_none(seed):
    spans = {name: slice(at, at + 1) for at, name in enumerate("abcdef")}
    labels, split = np.int8([-1, 1, 1, 1, 1, 1]), Split("1", (), tuple(spans))
    held = Sampler(labels, labels, spans, resolve({"seed": seed})).held_out(split)
    assert len(held) == 2 and "a" not in held
    for published in ({"preset": "paper"}, {"protocol": "graphmod-net"}, {"protocol": "graphbgs"}):
        assert Sampler(labels, labels, spans, resolve(published)).held_out(split) == ()


def test_solves_are_judged_on_videos_that_gave_them_no_labels(finished):
    work = finished.masks.parent
    videos = np.array([row["video"] for row in table(work / "graph/vertices.parquet")])
    tested = {row["split"]: row["video"] for row in table(finished.results)}
    for row in table(work / "runs" / finished.name / "solves.parquet"):
        assert len(row["held_out"]) == 1 and row["labels"] == len(row["training_nodes"]) > 0
        assert row["validation_f"] == row["held_out_f"][0]
        given = videos[row["training_nodes"] + row["validation_nodes"]]
        assert len({*given, *row["held_out"], tested[row["split"]]}) == len(set(given)) + 2
