"""What an answer changes."""

import numpy as np

import graphmod
from graphmod.graph.build import TrackedNodes
from graphmod.labelling.session import Session
from graphmod.learn.classify import VideoGraph
from graphmod.learn.model import Model, load_model, shipped_model
from graphmod.store.nodes import Nodes
from graphmod.store.workspace import Workspace
from tests.helpers import QUICK, dismiss, load, moving_pixels, table, walker, write_video


def test_answers_reach_detect_other_nodes_and_later_footage(tmp_path):
    work = tmp_path / "work"
    clip, later = write_video(tmp_path / "<b>clip.mp4", walker()[0]), walker(row=55)[0]
    before = moving_pixels(graphmod.detect(clip, work))
    assert dismiss(Session(Workspace(work))) > 30
    assert graphmod.status(work)["stages"]["outputs"] == "left"
    assert moving_pixels(graphmod.detect(clip, work)) < before / 10
    assert not load(work / "masks/<b>clip/bin000046.png").any()
    model = graphmod.train(work, work.parent / "camera.model")
    assert moving_pixels(graphmod.detect(later, model=model)) < moving_pixels(graphmod.detect(later)) / 2
    assert moving_pixels(graphmod.detect(clip, work, proposer="generated")) < before / 10
    write_video(clip, later)
    assert moving_pixels(graphmod.detect(clip, work)) > before / 2


def test_one_answer_flips_a_twin_but_not_a_whole_video():
    model, rng = load_model(shipped_model("fast")), np.random.default_rng(0)
    width = len(model.card.columns)
    sure = {
        "mean": np.zeros(width),
        "deviation": np.ones(width),
        "output": 0 * model.arrays["output"],
        "output_bias": np.full(1, 1.5),
    }
    vectors = rng.normal(0, 0.5, (12, width))
    vectors[1] = vectors[0] + rng.normal(0, 0.1, width)
    nodes = Nodes(np.ones(12, int), np.tile([0, 0, 9, 9], (12, 1)), np.zeros((12, 4)), vectors, np.zeros(12), (9, 9))
    graph = VideoGraph(
        TrackedNodes(nodes, np.arange(12), vectors, model.card.columns, vectors[:, :0]),
        Model(model.card, model.arrays | sure),
    )
    assert (graph.scores(np.array([-1] + [0] * 11)) > 0).tolist() == [False] * 2 + [True] * 10


def test_a_scored_sweep_ignores_answers_on_its_test_videos(dataset, finished, tmp_path):
    graphmod.build_nodes(dataset, tmp_path, ray="off", **QUICK)
    session = Session(Workspace(tmp_path))
    dismiss(session, [clip.record.name for clip in session.clips].index("still/a"))
    graphmod.sweep(tmp_path, ray="off")
    before, after = (
        {row["video"]: row["scores"] for row in table(work / "scores.parquet")}
        for work in (finished.masks.parent, tmp_path)
    )
    assert before["still/a"] == after["still/a"]
    assert table(finished.results) != table(tmp_path / "results.parquet")  # The other splits did use them.
