"""The manual's `sh`, `python` and `yaml` blocks run. Blocks that need a cloud or the full datasets are `text`."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys

import pytest

import graphmod
from graphmod.cli.main import app
from graphmod.cluster.runner import RayRunner
from graphmod.config import read_settings
from graphmod.runner import InProcess
from tests.helpers import ROOT, complaints, walker, write_video

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(scope="module")
def desk(dataset, tmp_path_factory):
    """A folder with what the examples take for granted."""
    folder = tmp_path_factory.mktemp("desk")
    write_video(folder / "clip.mp4", walker()[0])
    shutil.copytree(dataset / "still", folder / "scenes")
    shutil.copytree(dataset / "rough/c", folder / "scenes/c")
    graphmod.build_nodes(folder / "scenes", folder / "work", ray="off")
    return folder


def one_trial(scorer, *_):
    settings = {"learners": "spline", "graph.k": 8}
    return settings, list(scorer(settings))[-1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(desk, page, monkeypatch, capfd):
    """Examples run in this process, without Ray. tests/cluster runs the same stages and a real search on it."""
    monkeypatch.chdir(desk)
    monkeypatch.syspath_prepend(desk)
    monkeypatch.setattr(RayRunner, "map", InProcess.map)
    monkeypatch.setattr(RayRunner, "trials", InProcess.trials)
    monkeypatch.setattr(RayRunner, "for_tune", lambda *_: {})
    monkeypatch.setattr("graphmod.experiment.tuning.search", one_trial)
    text = page.read_text()
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if language == "python":
            (desk / "example.py").write_text(block)
            runpy.run_path("example.py", run_name="__main__")
        elif language == "sh":
            for program, *arguments in (shlex.split(line, comments=True) for line in block.splitlines()):
                assert program == "graphmod"
                if arguments[0] != "label":  # The labelling server never returns, and has tests of its own.
                    assert not app(arguments, standalone_mode=False), arguments
        elif language == "yaml":
            (desk / "example.yaml").write_text(block)
            assert read_settings(desk / "example.yaml")
        assert not complaints(capfd.readouterr().err), block
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "graphmod", "--help"], capture_output=True, text=True
    )
    assert "detect" in done.stdout
    assert not re.search(r"\| +(numpy|torch|ray|pydantic)$", done.stderr, re.MULTILINE)
