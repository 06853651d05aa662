import os
import shutil
from pathlib import Path

import pytest

import graphmod
from tests.helpers import QUICK, write_dataset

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
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    needs(chromium, "no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
