import time

import numpy as np
import pytest
import ray

import graphmod
from graphmod import GraphmodError
from graphmod.cluster.runner import RayRunner
from graphmod.config import ClusterConfig
from graphmod.graph.knn import cells


def test_placement(cluster, tmp_path):
    def place_of(item):
        time.sleep(0.2)
        return ray.get_runtime_context().get_node_id(), ray.get_runtime_context().get_assigned_resources().get("GPU")

    with RayRunner(cluster.address, ClusterConfig(require_gpu=True, patience=2), tmp_path / "log") as runner:
        with pytest.raises(GraphmodError, match=r"no Ray node had room.*GPU"):
            list(runner.map(place_of, [1], gpu=True))
        with pytest.raises(GraphmodError, match="no Ray node had room"):
            runner.trials(place_of, [1], print, gpu=True)
    with RayRunner(cluster.address, ClusterConfig(), tmp_path / "log") as runner:
        seen, joined = set(), None
        for node, _ in runner.map(place_of, range(500)):
            seen.add(node)
            joined = joined or cluster.add_node(num_cpus=1, num_gpus=1)
            if len(seen) == 3:
                break
        assert joined.node_id in seen
        assert set(runner.map(place_of, range(3), gpu=True)) == {(joined.node_id, 0.25)}
    cluster.remove_node(joined)


def test_neighbours_found_on_a_cluster_equal_those_found_here(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "_SHARD_ROWS", 3000)
    rng = np.random.default_rng(0)
    points = rng.standard_normal((9000, 4), np.float32) @ rng.standard_normal((4, 200), np.float32)
    with RayRunner(cluster.address, ClusterConfig(), tmp_path / "log") as runner:
        found = graphmod.nearest_neighbors(points, 10, runner=runner)
        assert ray.is_initialized()
    np.testing.assert_array_equal(found, graphmod.nearest_neighbors(points, 10))


def test_ray_client_runs_items_and_trials(cluster, tmp_path):
    done = []
    with RayRunner(cluster.client_address, ClusterConfig(), tmp_path / "log", [tmp_path]) as runner:
        assert sorted(runner.map(abs, [-1, -2])) == [1, 2]
        runner.trials(abs, [3], done.append)
        with pytest.raises(GraphmodError, match="cannot run through Ray Client"):
            runner.for_tune(False)
    assert done == [3]


def test_a_worker_that_starts_later_looks_for_the_paths_too(cluster, tmp_path):
    (shared := tmp_path / "shared").touch()
    with RayRunner(cluster.address, ClusterConfig(), tmp_path / "log", [shared]) as runner:
        runner.for_tune(False)  # The nodes that are there now see it.
        shared.unlink()
        with pytest.raises(GraphmodError, match="cannot see it"):
            list(runner.map(abs, [1]))
