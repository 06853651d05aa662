"""A workspace's files stay whole, and are its own."""

import shutil

import numpy as np
import pytest

import graphmod
from graphmod import GraphmodError
from graphmod.store import files
from graphmod.store.schemas import documents
from graphmod.store.workspace import Workspace
from tests.helpers import ROOT, SCENES, outputs, save, stamps

SPLINE = {"learners": "spline", "densities": 0.3, "repetitions": 1}


def run(dataset, work, **settings):
    return graphmod.run(dataset, work, ray="off", **settings)


def test_foreign_files_are_left_alone_and_runs_do_not_overlap(own_dataset, tmp_path):
    mine = save(tmp_path / "out/masks/bin000001.png", np.zeros((2, 2), np.uint8))
    with pytest.raises(GraphmodError, match="was not written by graphmod"):
        run(own_dataset, tmp_path / "out")
    assert list(stamps(tmp_path / "out")) == [mine]
    run(own_dataset, own_dataset, **SPLINE)
    (note := own_dataset / "masks/still/a/notes.txt").write_text("mine")
    assert set(run(own_dataset, own_dataset, seed=1, **SPLINE).metrics["videos"]) == set(SCENES)
    assert note.read_text() == "mine"
    with Workspace(own_dataset).locked(), pytest.raises(GraphmodError, match="another graphmod command"):
        run(own_dataset, own_dataset)


def test_damaged_tables_are_rebuilt(dataset, tmp_path):
    run(dataset, tmp_path, **SPLINE)
    before = outputs(tmp_path)
    first, second = sorted(tmp_path.glob("nodes/**/*.parquet"))[:2]
    for path in (first, tmp_path / "graph/edges.parquet", tmp_path / "results.parquet"):
        path.write_bytes(path.read_bytes()[:-100])
    (tmp_path / "masks/still/a/bin000003.png").unlink()
    run(dataset, tmp_path, **SPLINE)
    assert outputs(tmp_path) == before
    data = bytearray(second.read_bytes())
    data[len(data) // 2] ^= 0xFF
    second.write_bytes(data)
    with pytest.raises(GraphmodError, match="was damaged"):
        files.read_table(second)
    run(dataset, tmp_path, **SPLINE)
    assert outputs(tmp_path) == before


def test_a_failed_write_keeps_the_old_file(tmp_path):
    files.write_bytes(tmp_path / "file", b"old")
    with (
        pytest.raises(GraphmodError, match="file: cannot write: No space left"),
        files.writing(tmp_path / "file") as file,
    ):
        file.write(b"new")
        raise OSError(28, "No space left on device")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_newer_workspace_is_refused(tmp_path):
    (tmp_path / "graphmod.json").write_text('{"format": "graphmod-workspace", "version": 99}')
    with pytest.raises(GraphmodError, match="format version 99"):
        Workspace(tmp_path)


def test_schemas_are_current():
    assert {path.name: path.read_text() for path in (ROOT / "schemas").iterdir()} == documents(), "run `make schemas`"


def test_what_a_killed_command_was_writing_is_cleared(finished, tmp_path):
    work = shutil.copytree(finished.masks.parent, tmp_path / "work")
    left = [work / folder / f".{'a1' * 16}.partial" for folder in ("", "nodes/still/a", "cache/instances")]
    for path in (*left, work / "my.partial"):
        path.touch()
    graphmod.build_graph(work, ray="off")
    assert list(work.rglob("*.partial")) == [work / "my.partial"]
