import pytest
import ray
from ray import tune

import graphmod
from graphmod import GraphmodError
from graphmod.config import read_settings, resolve
from graphmod.experiment.search import Objective
from graphmod.learn.model import load_model
from graphmod.store.workspace import Workspace
from tests.helpers import QUICK, load, save, table


def test_a_search_never_sees_a_splits_test_videos(cluster, own_dataset, tmp_path):
    work, trial = tmp_path / "work", {"learners": "spline", "graph.k": 8}
    (tmp_path / "splits.json").write_text('{"1": ["still/a"]}')

    def scores():
        graphmod.build_nodes(own_dataset, work, ray="off", splits=tmp_path / "splits.json", **QUICK)
        objective = Objective.of(Workspace(work))
        return [list(objective(name, trial)) for name in objective.splits]

    before = scores()
    for path in (own_dataset / "still/a/groundtruth").iterdir():
        save(path, 255 - load(path))
    after = scores()
    assert before[0] == after[0] and before[1] != after[1]

    best = read_settings(graphmod.tune(work, trials=4, ray=cluster.address))
    tuned = resolve(best).for_split(["still/a"])
    assert {row["learner"] for row in table(graphmod.run(own_dataset, work, ray="off", **best).results)} == set(
        tuned.learners
    )
    with pytest.raises(GraphmodError, match="was tuned with still/a"):
        resolve(best).for_split(["still/a", "still/b"])
    assert load_model(graphmod.train(work, tmp_path / "model", **best)).card.neighbours == best["graph"]["k"]

    graphmod.build_nodes(own_dataset, work, ray="off", splits=tmp_path / "splits.json", **QUICK)
    ray.init(cluster.address)
    results = tune.Tuner(
        graphmod.trainable(work, "1"),
        param_space=trial,
        run_config=tune.RunConfig(storage_path=tmp_path / "tune", verbose=0),
    ).fit()
    assert results[0].metrics["f_measure"] == after[0][-1]
