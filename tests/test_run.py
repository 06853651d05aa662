import json
import shutil

import numpy as np
import pytest

import graphmod
from graphmod import GraphmodError
from graphmod.errors import IncompleteError
from graphmod.store import files
from graphmod.store.schemas import documents
from graphmod.store.workspace import Workspace
from tests.helpers import QUICK, ROOT, SCENES, command, frames_of, load, outputs, save, stamps, table, write_video

SPLINE = {"learners": "spline", "densities": 0.3, "repetitions": 1}


def run(dataset, work, **settings):
    return graphmod.run(dataset, work, ray="off", **settings)


def test_one_run_per_video_is_chosen_on_validation(finished):
    rows = table(finished.results)
    assert len(rows) == 4 * 2 * 2 * 2
    for name in SCENES:
        own = [row for row in rows if row["video"] == name]
        assert [row["validation_f"] for row in own if row["chosen"]] == [max(row["validation_f"] for row in own)]


def test_stages_one_by_one_equal_a_run_and_a_rerun_writes_nothing(dataset, finished, tmp_path):
    graphmod.build_nodes(dataset, tmp_path, ray="off", **QUICK)
    for stage in (graphmod.build_graph, graphmod.sweep, graphmod.report):
        stage(tmp_path, ray="off")
    assert outputs(tmp_path) == outputs(finished.masks.parent)
    before = stamps(tmp_path)
    graphmod.run(dataset, tmp_path, **QUICK)
    assert {path.name for path, stamp in stamps(tmp_path).items() if before.get(path) != stamp} <= {
        "graphmod.json",
        ".graphmod.lock",
    }


def test_a_test_videos_truth_changes_none_of_its_predictions(own_dataset, tmp_path):
    first = run(own_dataset, tmp_path / "one", **QUICK)
    for path in (own_dataset / "rough/c/groundtruth").iterdir():
        save(path, 255 - load(path))
    second = run(own_dataset, tmp_path / "two", **QUICK)
    scores = [
        {row["video"]: row["scores"] for row in table(work / "scores.parquet")}
        for work in (tmp_path / "one", tmp_path / "two")
    ]
    assert scores[0]["rough/c"] == scores[1]["rough/c"]
    assert scores[0]["still/a"] != scores[1]["still/a"]
    assert first.metrics["videos"]["rough/c"] != second.metrics["videos"]["rough/c"]


def test_changes_recompute_only_what_depends_on_them(own_dataset, tmp_path, monkeypatch):
    work, aside = tmp_path / "work", shutil.move(own_dataset / "rough/d", tmp_path / "d")
    run(own_dataset, work, **SPLINE)
    before = stamps(work / "nodes")
    shutil.move(aside, own_dataset / "rough/d")
    run(own_dataset, work, **SPLINE)
    assert [path.parent.name for path, stamp in stamps(work / "nodes").items() if before.get(path) != stamp] == ["d"]

    graph = stamps(work / "graph")
    monkeypatch.setattr("graphmod.segment.motion.MotionSegmenter.segment", None)
    save(own_dataset / "still/a/groundtruth/gt000009.png", np.full((96, 128), 255, np.uint8))
    result = run(own_dataset, work, **SPLINE)
    assert stamps(work / "graph") == graph
    assert result.metrics == graphmod.evaluate_masks(own_dataset, result.masks)

    run(own_dataset, work, features="paper", **SPLINE)
    assert {len(row["features"]) for row in table(work / "nodes")} == {853}


def test_unlabelled_empty_and_one_frame_videos_get_masks(own_dataset, tmp_path):
    write_video(own_dataset / "clip.mp4", frames_of(SCENES["still/a"]))
    write_video(own_dataset / "wall.mp4", [np.full((30, 50, 3), 90, np.uint8)] * 5)
    write_video(own_dataset / "once.mp4", [np.full((30, 50, 3), 90, np.uint8)])
    result = run(own_dataset, tmp_path / "work", features="paper", **SPLINE)
    assert set(result.metrics["videos"]) == set(SCENES)
    assert [len(list((result.masks / name).iterdir())) for name in ("clip", "wall", "once")] == [24, 5, 1]
    assert load(result.masks / "clip/bin000012.png").any()
    np.testing.assert_array_equal(load(result.masks / "wall/bin000005.png"), np.zeros((30, 50)))


def test_a_lone_video_learns_from_generated_scenes(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr("graphmod.experiment.api.FALLBACK_SCENES", 3)
    result = run(dataset / "still/a", tmp_path, **SPLINE)
    assert list(result.metrics["videos"]) == ["a"]
    assert result.metrics["overall"]["f_measure"] > 0.5


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("input/in000007.png", None, "cannot read the image"),
        ("groundtruth/gt000007.png", np.zeros((9, 12), np.uint8), "is 12x9"),
    ],
)
def test_a_bad_file_gives_one_line_and_the_rest_go_on(own_dataset, tmp_path, file, content, cause):
    path = own_dataset / "still/b" / file
    path.write_bytes(path.read_bytes()[:200]) if content is None else save(path, content)
    with pytest.raises(IncompleteError) as caught:
        run(own_dataset, tmp_path / "work", **SPLINE)
    (line,) = str(caught.value).splitlines()
    assert f"{path}: {cause}" in line
    assert set(caught.value.result.metrics["videos"]) == set(SCENES) - ({"still/b"} if content is not None else set())


def test_cli_errors_are_one_line(dataset, tmp_path):
    for arguments, cause in (
        (["run", tmp_path / "absent", "-o", tmp_path / "work"], "absent: no such folder"),
        (["run", dataset, "-o", tmp_path / "work", "--densities", "0.1,7"], "setting densities = '7'"),
        (["run", dataset, "-o", tmp_path / "work", "--set", "gcn.wdith=3"], "gcn.wdith = 3: no such setting"),
        (["sweep", tmp_path], "is not a workspace"),
    ):
        done = command(*arguments)
        (line,) = done.stderr.splitlines()
        assert (done.returncode, cause in line) == (1, True), line
    assert not (tmp_path / "work").exists()


def test_cli_evaluate_prints_json(dataset, finished):
    assert json.loads(command("evaluate", dataset, finished.masks, "--json").stdout) == finished.metrics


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


def test_a_bad_entry_is_named_and_the_run_goes_on(own_dataset, tmp_path):
    (own_dataset / "gone.mp4").symlink_to(tmp_path / "nowhere")
    with pytest.raises(IncompleteError, match=r"gone\.mp4") as caught:
        run(own_dataset, tmp_path / "work", **SPLINE)
    assert set(caught.value.result.metrics["videos"]) == set(SCENES)
