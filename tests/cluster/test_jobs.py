import json
import os
import re
import shlex
import subprocess
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import jsonschema
import pytest
import ray
import yaml

import graphmod
import ray_jobs
from graphmod import progress
from graphmod.places import place
from tests.helpers import QUICK_FLAGS, ROOT, outputs


def test_the_documented_job_on_two_nodes_and_s3_equals_an_in_process_run(cluster, s3, dataset, finished, tmp_path):
    files = place(s3).fs
    files.put(str(dataset), "bucket/scenes", recursive=True)
    (line,) = re.findall(r"^ray job submit .*ray_jobs\.run .*$", (ROOT / "docs/clusters.md").read_text(), re.MULTILINE)
    environment = os.environ | {"RAY_API_SERVER_ADDRESS": f"http://{cluster.webui_url}"}
    submit = partial(subprocess.run, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=400)
    uploading = [*shlex.split(line), *QUICK_FLAGS]
    assert submit(uploading, env=environment | {"RAY_AUTH_TOKEN": "wrong"}).returncode != 0
    assert "48 solves" in submit([*uploading, "--dry-run"]).stdout
    # The work itself is done from the installed package, whose kernels are compiled already.
    done = submit([*uploading[:3], *uploading[5:]], cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Solves: 0 of" in done.stdout
    files.invalidate_cache()
    files.get("bucket/work", str(tmp_path / "work"), recursive=True)
    assert outputs(tmp_path / "work") == outputs(finished.masks.parent)
    assert graphmod.evaluate_masks(f"{s3}/scenes", f"{s3}/work/masks") == finished.metrics
    assert set(graphmod.status(f"{s3}/work")["stages"].values()) == {"done"}


def test_cluster_yaml_fits_rays_schema_and_gives_no_node_a_public_address():
    config = yaml.safe_load((ROOT / "cluster.yaml").read_text())
    jsonschema.validate(config, json.loads((Path(ray.__file__).parent / "autoscaler/ray-schema.json").read_text()))
    assert config["provider"]["use_internal_ips"]
    manual = (ROOT / "docs/clusters.md").read_text()
    for node in (kind["node_config"] for kind in config["available_node_types"].values()):
        (interface,) = node["NetworkInterfaces"]
        assert interface["AssociatePublicIpAddress"] is False and interface["Groups"] and interface["SubnetId"]
        assert not {"SecurityGroupIds", "SubnetIds"} & node.keys()  # Ray refuses them beside an interface.
        assert node["IamInstanceProfile"]["Name"] in manual
    assert "iam:PassRole" in manual
    assert {"python", "ray", "boto3"} <= set(re.findall(r"(\w+)==?\d+\.\d+\.\d+", str(config["head_setup_commands"])))


def test_a_jobs_driver_gets_its_cores_back_unless_the_job_limits_them(monkeypatch):
    for variables, left in (({}, None), ({"OMP_NUM_THREADS": "1"}, "1")):
        monkeypatch.setenv(progress.JOB_VARIABLE, json.dumps({"runtime_env": {"env_vars": variables}}))
        monkeypatch.setenv("OMP_NUM_THREADS", "1")
        ray_jobs.free_threads()
        assert os.environ.get("OMP_NUM_THREADS") == left


def test_without_a_terminal_a_long_step_prints_plain_lines(monkeypatch, capsys):
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=iter([0, 10, 40, 50]).__next__))
    with progress.progress("Nodes", 4000) as advance:
        for _ in range(3):
            advance(500)
    assert capsys.readouterr().err == "Nodes: 1,000 of 4,000, 0:02:00 left\n"


def test_a_workspace_in_a_jobs_own_folder_is_refused(dataset, tmp_path, monkeypatch):
    (folder := tmp_path / "runtime_resources/working_dir_files/_ray_pkg_1").mkdir(parents=True)
    monkeypatch.chdir(folder)
    for command in (graphmod.run, graphmod.detect):
        with pytest.raises(graphmod.GraphmodError, match="would be lost with the Ray job's own folder"):
            command(dataset, "work", ray="off")
