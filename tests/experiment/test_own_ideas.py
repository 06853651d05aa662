import re
import shutil
import sys

import numpy as np
import pytest

import graphmod
from graphmod import GraphmodError
from graphmod.store.nodes import read_scores
from graphmod.store.workspace import Workspace
from tests.helpers import ROOT, SCENES, table

ONCE = {"ray": "off", "densities": 0.3, "repetitions": 1}


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """The manual's classes as `mine.py` in the current folder."""
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/extending.md").read_text(), re.MULTILINE | re.DOTALL)
    (path := tmp_path / "mine.py").write_text("\n".join(block for block in blocks if "\nclass " in block))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield path
    sys.modules.pop("mine", None)


class Spy:
    def __init__(self, short=0):
        self.short = short

    def solve(self, graph, seed):
        """Marks the videos that gave labels, so a test video's mask stays empty unless its labels leak."""
        assert not graph.truth
        return graph.nodes.video.isin(graph.nodes.video[graph.labels != 0]).to_numpy()[self.short :]


def test_the_loaded_graph_is_the_stored_one_and_scores_as_the_sweep_does(finished):
    work = finished.masks.parent
    graph, stored = graphmod.load_graph(work), read_scores(Workspace(work).paths)
    metrics = graph.evaluate(np.concatenate([stored[name] for name in graph.nodes.video.unique()]))
    for name in SCENES:
        assert metrics["videos"][name].items() <= finished.metrics["videos"][name].items()
    assert graph.nodes.id.is_unique and graph.nodes.id[0] == f"{graph.nodes.video[0]}/{graph.nodes.frame[0]}/1"
    assert graph.nodes[["video", "frame", "track"]].to_dict("records") == table(work / "graph/vertices.parquet")
    data = graph.to_pyg()
    assert data.is_undirected() and data.y.tolist() == [{1: 1, -1: 0, 0: -1}[label] for label in graph.labels]
    np.testing.assert_array_equal(graph.weights[*data.edge_index.numpy()], data.edge_weight)
    if sys.version_info < (3, 12):
        assert (graph.to_dgl().num_edges(), graph.to_dgl().ndata["feat"].shape) == (graph.weights.nnz, data.x.shape)


def test_the_manuals_learner_and_features_run_and_an_edit_solves_again(mine, dataset):
    own = {"learners": "spline,mine:Nearest", "features": "mine:Colours", "learner_options": {"k": 3}}
    first = graphmod.run(dataset, "work", **own, **ONCE)
    assert {len(row["features"]) for row in table(first.masks.parent / "nodes")} == {4}
    assert np.mean([row["f_measure"] for row in table(first.results) if row["learner"] == "mine:Nearest"]) > 0.2
    assert graphmod.sweep("work", ray="off").name == first.name
    mine.write_text(mine.read_text() + "# Edited.\n")
    assert graphmod.sweep("work", ray="off").name != first.name
    for refused in (lambda: graphmod.train("work", "model"), lambda: graphmod.detect(dataset, features="mine:Colours")):
        with pytest.raises(GraphmodError, match="features"):
            refused()


def test_a_learner_sees_no_test_label_and_its_mistakes_are_named(finished, tmp_path):
    work, spy = shutil.copytree(finished.masks.parent, tmp_path / "work"), f"{__name__}:Spy"
    rows = table(graphmod.sweep(work, learners=spy, **ONCE).results)
    assert [row["tp"] + row["fp"] for row in rows] == [0] * 4
    for settings, cause in (
        ({"learners": spy, "learner_options": {"short": 1}}, "expected a number for each"),
        ({"learners": spy, "learner_options": {"shrot": 1}}, "options do not fit"),
        ({"learners": "json:JSONDecoder"}, "has no method `solve`"),
        ({"learners": "splien"}, "expected spline, gcn, inductive"),
    ):
        with pytest.raises(GraphmodError, match=cause):
            graphmod.sweep(work, **settings, **ONCE)
