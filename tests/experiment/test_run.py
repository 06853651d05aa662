"""An experiment from end to end."""

import json
import shutil

import numpy as np
import pytest

import graphmod
from graphmod.errors import IncompleteError
from tests.helpers import QUICK, SCENES, command, frames_of, load, outputs, save, stamps, table, write_video

SPLINE = {"learners": "spline", "densities": 0.3, "repetitions": 1}


def run(dataset, work, **settings):
    return graphmod.run(dataset, work, ray="off", **settings)


def test_one_run_per_video_is_chosen_on_validation(finished):
    rows = table(finished.results)
    assert len(rows) == 4 * 3 * 2 * 2
    for name in SCENES:
        own = [row for row in rows if row["video"] == name]
        (chosen,) = (row for row in own if row["chosen"])
        assert chosen["validation_f"] == max(row["validation_f"] for row in own if row["learner"] == chosen["learner"])
        assert chosen["validation_f"] >= max(row["validation_f"] for row in own) - 0.2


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
    assert scores[0] != scores[1]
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


def test_a_bad_entry_is_named_and_the_run_goes_on(own_dataset, tmp_path):
    (own_dataset / "gone.mp4").symlink_to(tmp_path / "nowhere")
    with pytest.raises(IncompleteError, match=r"gone\.mp4") as caught:
        run(own_dataset, tmp_path / "work", **SPLINE)
    assert set(caught.value.result.metrics["videos"]) == set(SCENES)
