import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import jsonschema
import ray
import yaml

import graphmod
from graphmod.places import place
from tests.helpers import QUICK_FLAGS, ROOT, outputs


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


def test_cluster_yaml_fits_rays_schema_and_opens_no_port():
    config = yaml.safe_load((ROOT / "cluster.yaml").read_text())
    jsonschema.validate(config, json.loads((Path(ray.__file__).parent / "autoscaler/ray-schema.json").read_text()))
    assert config["provider"]["use_internal_ips"]
    assert all("SecurityGroupIds" in kind["node_config"] for kind in config["available_node_types"].values())
