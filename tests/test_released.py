"""What a released version stored still opens whole. Never regenerate `released/`: add a folder per format version."""

import shutil

import numpy as np
import pytest

import graphmod
from graphmod.store.answers import read_answers, video_answers
from graphmod.store.workspace import Workspace
from tests.helpers import ROOT, f_measure, table, walker

VERSIONS = sorted((ROOT / "tests/released").iterdir())


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_stored_workspace_and_its_answers_still_work(folder, tmp_path):
    work = shutil.copytree(folder / "work", tmp_path / "work")
    workspace = Workspace(work)
    labels = [
        video_answers(workspace.paths, video, read_answers(workspace.paths)) for video in workspace.manifest.videos
    ]
    assert np.concatenate(labels).any()
    stored = {row["video"]: row["f_measure"] for row in table(work / "results.parquet") if row["chosen"]}
    again = graphmod.sweep(work, ray="off").metrics["videos"]
    assert {name: row["f_measure"] for name, row in again.items()} == pytest.approx(stored, abs=0.02)


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_stored_model_still_detects(folder):
    frames, truth = walker()
    assert f_measure([frame.mask for frame in graphmod.detect(frames, model=folder / "model.safetensors")], truth) > 0.7
