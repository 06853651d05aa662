"""A real two-node Ray cluster and a real S3 server, both on loopback."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import jsonschema
import numpy as np
import psutil
import pytest
import ray
import yaml
from ray import tune
from ray._private import ray_constants
from ray.cluster_utils import Cluster

import graphmod
from graphmod import GraphmodError
from graphmod.cluster.runner import RayRunner
from graphmod.cluster.session import private_environment
from graphmod.config import ClusterConfig, read_settings, resolve
from graphmod.experiment.search import Objective
from graphmod.graph.knn import cells
from graphmod.learn.model import load_model
from graphmod.places import place
from graphmod.store import lock
from graphmod.store.workspace import Workspace
from tests.conftest import needs
from tests.helpers import QUICK, QUICK_FLAGS, ROOT, command, load, outputs, save, table


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return found


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    weed, folder = ROOT / ".venv-s3/bin/weed", tmp_path_factory.mktemp("s3")
    needs(weed.exists(), "run `make s3-server`")
    ports = {
        name: free_port()
        for part in ("master", "volume", "filer", "s3")
        for name in (f"{part}.port", f"{part}.port.grpc")
    }
    variables = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test-secret", "AWS_DEFAULT_REGION": "us-east-1"}
    variables |= {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}", "AWS_EC2_METADATA_DISABLED": "true"}
    flags = [
        "-ip=127.0.0.1",
        "-s3",
        "-s3.port.iceberg=0",
        "-master.telemetry=false",
        "-master.volumeSizeLimitMB=64",
        f"-dir={folder}",
    ]
    flags += [f"-{name}={port}" for name, port in ports.items()]
    with (
        patch.dict(os.environ, variables),
        subprocess.Popen([weed, "server", *flags], stderr=subprocess.DEVNULL, cwd=folder) as server,
    ):
        try:
            with socket.socket() as probe:
                until(lambda: probe.connect_ex(("127.0.0.1", ports["s3.port"])) == 0)
            place("s3://bucket").fs.mkdir("bucket")
            yield "s3://bucket"
        finally:
            server.kill()


@pytest.fixture(scope="module")
def cluster(s3):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with (
        patch.dict(
            os.environ, private_environment() | {"RAY_AUTH_MODE": "token", "PATH": path, "RAY_TQDM_PATCH_PRINT": "0"}
        ),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
    ):
        head = {"num_cpus": 1, "include_dashboard": True, "dashboard_host": "127.0.0.1", "dashboard_port": free_port()}
        nodes = Cluster(initialize_head=True, head_node_args=head | {"dashboard_agent_listen_port": free_port()})
        try:
            nodes.add_node(num_cpus=1)
            yield nodes
        finally:
            ray.shutdown()
            nodes.shutdown()


def test_the_documented_job_on_two_nodes_and_s3_equals_an_in_process_run(cluster, s3, dataset, finished, tmp_path):
    files = place(s3).fs
    files.put(str(dataset), "bucket/scenes", recursive=True)
    (line,) = re.findall(r"^ray job submit .*ray_jobs\.run .*$", (ROOT / "docs/clusters.md").read_text(), re.MULTILINE)
    environment = os.environ | {"RAY_API_SERVER_ADDRESS": f"http://{cluster.webui_url}"}
    submit = {
        "args": [*shlex.split(line), *QUICK_FLAGS],
        "cwd": ROOT,
        "capture_output": True,
        "text": True,
        "timeout": 400,
    }
    assert subprocess.run(env=environment | {"RAY_AUTH_TOKEN": "wrong"}, **submit).returncode != 0
    done = subprocess.run(env=environment, **submit)
    assert done.returncode == 0, done.stdout + done.stderr
    files.invalidate_cache()
    files.get("bucket/work", str(tmp_path / "work"), recursive=True)
    assert outputs(tmp_path / "work") == outputs(finished.masks.parent)
    assert graphmod.evaluate_masks(f"{s3}/scenes", f"{s3}/work/masks") == finished.metrics
    assert set(graphmod.status(f"{s3}/work")["stages"].values()) == {"done"}


def test_a_lock_on_s3_keeps_others_out_until_its_holder_dies(s3, monkeypatch):
    monkeypatch.setattr(lock, "LEASE", 1.0)
    root = place(f"{s3}/locked", changing=True)
    with lock.locked(root), pytest.raises(GraphmodError, match="another graphmod command"), lock.locked(root):
        pass
    (root / ".graphmod.lock").write_bytes(b"left by a dead process")
    with lock.locked(root):
        assert (root / ".graphmod.lock").read_bytes() != b"left by a dead process"


def test_killing_an_actor_a_node_and_the_driver_changes_nothing(cluster, dataset, finished, tmp_path):
    arguments = ["run", dataset, "-o", tmp_path, "--ray", cluster.address, *QUICK_FLAGS]

    def busy_actor():
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if "".join(process.cmdline()).startswith("ray::Host.run"):
                    return process

    with subprocess.Popen(
        [sys.executable, "-m", "graphmod", *map(str, arguments)], stdout=subprocess.DEVNULL
    ) as driver:
        try:
            until(busy_actor).kill()
            until(lambda: list(tmp_path.glob("nodes/**/*.parquet")))
            cluster.remove_node(next(iter(cluster.worker_nodes)))
            cluster.add_node(num_cpus=1)
            until(lambda: list(tmp_path.glob("cache/results/*.parquet")) or driver.poll() is not None)
        finally:
            driver.kill()
    solves = graphmod.status(tmp_path)["solves"]
    assert 0 < solves["done"] < solves["all"]
    done = command(*arguments)
    assert done.returncode == 0, done.stderr
    assert outputs(tmp_path) == outputs(finished.masks.parent)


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
    monkeypatch.setattr(cells, "_SHARD", 3000)
    rng = np.random.default_rng(0)
    points = rng.standard_normal((9000, 4), np.float32) @ rng.standard_normal((4, 200), np.float32)
    with RayRunner(cluster.address, ClusterConfig(), tmp_path / "log") as runner:
        found = graphmod.nearest_neighbors(points, 10, runner=runner)
        assert ray.is_initialized()
    np.testing.assert_array_equal(found, graphmod.nearest_neighbors(points, 10))


def test_a_workspace_that_workers_cannot_see_is_refused(cluster, dataset, tmp_path):
    hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', tmp_path]
    needs(shutil.which("unshare") and not subprocess.run([*hide, "true"]).returncode, "needs a mount namespace")
    arguments = [sys.executable, "-m", "graphmod", "run", dataset, "-o", tmp_path, "--ray", cluster.address]
    assert "cannot see it" in subprocess.run([*hide, *arguments], capture_output=True, text=True).stderr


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


def test_cluster_yaml_fits_rays_schema_and_opens_no_port():
    config = yaml.safe_load((ROOT / "cluster.yaml").read_text())
    jsonschema.validate(config, json.loads((Path(ray.__file__).parent / "autoscaler/ray-schema.json").read_text()))
    assert config["provider"]["use_internal_ips"]
    assert all("SecurityGroupIds" in kind["node_config"] for kind in config["available_node_types"].values())
