"""A real two-node Ray cluster on loopback."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import ray
from ray.cluster_utils import Cluster

from graphmod.cluster.loopback import on_loopback, private_environment
from graphmod.cluster.scoped import environment
from tests.helpers import free_port


@pytest.fixture(scope="package")
def cluster(s3):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = {"RAY_AUTH_MODE": "token", "PATH": path, "RAY_TQDM_PATCH_PRINT": "0"}
    with (
        # A job joins the cluster that was started last in Ray's folder, so this one has its own. Sockets need it short.
        TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder,
        environment(private_environment() | variables | {"RAY_TMPDIR": folder}),
        on_loopback(),
    ):
        head = {"num_cpus": 1, "include_dashboard": True, "dashboard_host": "127.0.0.1", "dashboard_port": free_port()}
        head["ray_client_server_port"] = free_port()
        nodes = Cluster(initialize_head=True, head_node_args=head | {"dashboard_agent_listen_port": free_port()})
        try:
            nodes.client_address = f"ray://127.0.0.1:{head['ray_client_server_port']}"
            nodes.add_node(num_cpus=1)
            yield nodes
        finally:
            ray.shutdown()
            nodes.shutdown()
