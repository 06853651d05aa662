import os
import shutil
import socket
import subprocess
from pathlib import Path
from unittest.mock import patch

import pytest

import graphmod
from graphmod.places import place
from tests.helpers import QUICK, ROOT, free_port, until, write_dataset

SHARED = Path(__file__).parents[2] / "shared" / "data"


def needs(present, reason):
    """Skip a test that lacks something, except in CI, which must have everything."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared():
    needs(SHARED.is_dir(), "the real videos are not beside the checkout")
    return SHARED


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    """Four short scenes in two categories. Tests that change it use `own_dataset`."""
    return write_dataset(tmp_path_factory.mktemp("data") / "scenes")


@pytest.fixture
def own_dataset(dataset, tmp_path):
    return shutil.copytree(dataset, tmp_path / "scenes")


@pytest.fixture(scope="session")
def finished(dataset, tmp_path_factory):
    """An in-process run on `dataset`, not to be changed."""
    return graphmod.run(dataset, tmp_path_factory.mktemp("work"), ray="off", **QUICK)


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """The address of a bucket on a real S3 server on loopback."""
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


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    needs(chromium, "no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
