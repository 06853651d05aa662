"""What a released version stored still opens whole. Never regenerate `released/`: add a folder per format version."""

import shutil

import numpy as np
import pytest

import graphmod
from graphmod.learn.model import load_model
from graphmod.store.answers import read_answers, video_answers
from graphmod.store.workspace import Workspace
from tests.helpers import ROOT, contents, f_measure, short_clip, table, walker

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


def test_a_stored_detect_folder_keeps_its_results_answers_and_model(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/released/1/detected", tmp_path / "copy"))
    out, model = tmp_path / "copy/out", ROOT / "tests/released/1/model.safetensors"
    (out / "cache").mkdir()
    shutil.copy(model, out / "cache/model.safetensors")
    before, events = contents(out, "masks", "videos", "nodes"), (out / "events.csv").read_bytes()
    graphmod.detect(short_clip(tmp_path / "cam2/a.mp4", 8), out)
    assert contents(out, "masks/a", "videos/a", "nodes/a") == before
    rows = zip((out / "events.csv").read_bytes().splitlines(), [*events.splitlines(), b"a.mp4,1"], strict=False)
    assert [row.startswith(old + b",") for row, old in rows] == [True] * (events.count(b"\n") + 1)
    shutil.rmtree(out / "cache")
    assert load_model(graphmod.train(out, "mine.model")).card.nodes == load_model(model).card.nodes
    assert not graphmod.detect(shutil.move("a.mp4", "renamed.mp4"), out).videos["renamed"].events
    graphmod.detect(shutil.move("renamed.mp4", "a.mp4"), out, outputs=())
    assert not contents(out, "masks/a", "videos/a")
