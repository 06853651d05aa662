import subprocess
import sys

import pytest
import ray
from ray import tune

import graphmod
from graphmod import GraphmodError
from graphmod.config import read_settings, resolve
from graphmod.experiment.search import Objective
from graphmod.store.workspace import Workspace
from tests.helpers import QUICK, table, until

TUNER = """
import sys, graphmod, ray
from ray import tune

ray.init(sys.argv[1])
space = {"learners": "spline", "graph.k": tune.grid_search([8, 12])}
config = tune.TuneConfig(metric="f_measure", mode="max", scheduler=tune.schedulers.ASHAScheduler(grace_period=9))
run = tune.RunConfig("own", sys.argv[3], verbose=0)
tune.Tuner(graphmod.trainable(sys.argv[2], "1"), param_space=space, tune_config=config, run_config=run).fit()
"""


@pytest.fixture
def work(dataset, tmp_path):
    (tmp_path / "splits.json").write_text('{"1": ["still/a"]}')
    graphmod.build_nodes(dataset, tmp_path / "work", ray="off", splits=tmp_path / "splits.json", **QUICK)
    return tmp_path / "work"


def test_each_split_gets_the_best_of_a_users_space(cluster, dataset, work):
    space = {"learners": ["spline"], "graph.k": {"low": 6, "high": 9}}
    best = read_settings(graphmod.tune(work, trials=2, space=space, ray=cluster.address))
    assert 6 <= resolve(best).for_split(["still/a"]).graph.k <= 9
    assert {row["learner"] for row in table(graphmod.run(dataset, work, ray="off", **best).results)} == {"spline"}
    with pytest.raises(GraphmodError, match="was tuned with still/a"):
        resolve(best).for_split(["still/a", "still/b"])


def test_a_plain_tuner_is_killed_and_restored(cluster, work, tmp_path):
    with subprocess.Popen([sys.executable, "-c", TUNER, cluster.address, work, tmp_path]) as driver:
        try:
            until(lambda: list(tmp_path.glob("own/experiment_state-*.json")) or driver.poll() is not None)
            assert driver.poll() is None
        finally:
            driver.kill()
    ray.init(cluster.address)
    try:
        results = tune.Tuner.restore(str(tmp_path / "own"), graphmod.trainable(work, "1"), restart_errored=True).fit()
    finally:
        ray.shutdown()
    objective = Objective.of(Workspace(work))
    assert len(results) == 2 and not results.errors
    for result in results:
        assert result.metrics["f_measure"] == pytest.approx(list(objective("1", result.config))[-1])
