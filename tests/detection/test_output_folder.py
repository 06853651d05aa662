"""The output folder only grows."""

import csv
import pkgutil
import shutil

import numpy as np
import pytest

import graphmod
from graphmod import GraphmodError, IncompleteError
from graphmod.detection import outputs
from tests.helpers import contents, load, save, short_clip, table, walker

ALL = ["masks", "mot", "clips"]
RESULTS = ("masks", "videos", "events.csv", "scores.parquet")


def event_videos(folder):
    return [row["video"] for row in csv.DictReader((folder / "events.csv").read_text().splitlines())]


@pytest.fixture
def out(tmp_path):
    """A folder with the results of a.mp4, which lies beside it."""
    return graphmod.detect(short_clip(tmp_path / "a.mp4"), tmp_path / "out", outputs=ALL).folder


def test_a_second_video_joins_the_first(out):
    before = contents(out, "masks", "videos", "nodes")
    graphmod.detect(short_clip(out.parent / "b.mp4", 8), out)
    assert contents(out, "masks/a", "videos/a", "nodes/a") == before
    assert event_videos(out) == ["a", "b"] == [row["video"] for row in table(out / "scores.parquet")]
    assert list(graphmod.status(out)["videos"]) == ["a", "b"]


def test_a_failing_detect_changes_no_result(out, monkeypatch):
    before = contents(out, *RESULTS)
    (out.parent / "broken.mp4").write_bytes(b"not a video")
    with pytest.raises(IncompleteError):
        graphmod.detect(out.parent / "broken.mp4", out)
    monkeypatch.setattr(outputs, "write_clip", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        graphmod.detect(out.parent / "a.mp4", out, outputs=ALL, roi="0,0 150,0 150,70 0,70")
    assert contents(out, *RESULTS) == before
    assert not (out / ".graphmod-staging").exists()


def test_a_video_detected_again_loses_only_what_graphmod_wrote(out):
    mine = ["masks/a/bin000099.png", "videos/a/summary.html", "videos/a/clips/event-0001 kept.mp4"]
    for name in mine:
        (out / name).write_text("mine")
    graphmod.detect(out.parent / "a.mp4", out, end=0.2)
    assert set(contents(out, "masks", "videos")) == {*mine, *(f"masks/a/bin00000{n}.png" for n in range(1, 6))}
    with pytest.raises(IncompleteError, match=r"summary\.html: was not written by graphmod"):
        graphmod.detect(out.parent / "a.mp4", out, outputs=["summary"])
    assert set(contents(out, *mine).values()) == {b"mine"}


def test_an_input_under_the_output_folder_stays(out):
    clip = out / "videos/a/clips/event-0001.mp4"
    before = contents(out, "masks/a", "videos/a")
    graphmod.detect(clip, out)
    graphmod.detect(out / "masks/a", out)
    with pytest.raises(IncompleteError, match="is an input"):
        graphmod.detect([out.parent / "a.mp4", clip], out)
    assert contents(out, "masks/a", "videos/a") == before


def test_different_files_of_one_name_keep_their_results(out):
    before = contents(out, "masks/a", "videos/a")
    others = [short_clip(out.parent / "a.avi", 8), short_clip(out.parent / "cam2/A.mp4", 9)]
    for _ in range(2):
        assert [list(graphmod.detect(path, out).videos) for path in others] == [["a.avi"], ["A.mp4"]]
    assert contents(out, "masks/a", "videos/a") == before
    assert event_videos(out) == ["A.mp4", "a", "a.avi"]
    (out.parent / "moved").mkdir()
    assert list(graphmod.detect(shutil.move(out.parent / "a.mp4", out.parent / "moved"), out).videos) == ["a"]


def test_edited_events_and_a_users_report_are_never_overwritten(out, dataset):
    (out / "events.csv").write_text("my notes")
    (out / "report").mkdir()
    (out / "report/index.html").write_text("my page")
    with pytest.raises(GraphmodError, match=r"events\.csv: has been edited"):
        graphmod.detect(out.parent / "a.mp4", out)
    with pytest.raises(GraphmodError, match=r"index\.html: was not written by graphmod"):
        graphmod.run(dataset, out, ray="off", learners="spline")
    assert contents(out, "events.csv", "report") == {"events.csv": b"my notes", "report/index.html": b"my page"}
    (out / "events.csv").unlink()
    graphmod.detect(short_clip(out.parent / "b.mp4", 8), out)
    assert event_videos(out) == ["a", "b"]


def test_detect_and_an_experiment_leave_each_other_alone(dataset, finished, tmp_path):
    work = shutil.copytree(finished.masks.parent, tmp_path / "work")
    before, status = contents(work, "masks", "nodes", "report"), graphmod.status(work)
    names = list(graphmod.detect(dataset, work, end=0.2).videos)
    assert names == [f"scenes/{name}" for name in status["videos"]]
    assert before.items() < contents(work, "masks", "nodes", "report").items()
    assert graphmod.status(work)["stages"] == status["stages"] | {"outputs": "done"}
    detected = contents(work, "masks/scenes", "events.csv")
    graphmod.sweep(work, ray="off", learners="spline", repetitions=1)
    assert contents(work, "masks/scenes", "events.csv") == detected
    assert {row["video"] for row in table(work / "scores.parquet")} == {*names, *status["videos"]}


def test_an_experiment_refuses_a_name_that_other_footage_holds(out, dataset):
    before = contents(out, *RESULTS)
    with pytest.raises(GraphmodError, match="results of another video named a"):
        graphmod.run(dataset / "still", out, ray="off", learners="spline")
    assert contents(out, *RESULTS) == before


@pytest.mark.parametrize("step", ["builder.NodeBuilder.open", "builder.NodeBuilder.make", "folder._score"])
def test_a_file_that_vanishes_during_the_run_fails_alone(tmp_path, monkeypatch, step):
    paths, real = (
        [short_clip(tmp_path / name) for name in ("a.mp4", "b.mp4")],
        pkgutil.resolve_name(f"graphmod.detection.{step}"),
    )

    def delete_first(*arguments):
        paths[0].unlink(missing_ok=True)
        return real(*arguments)

    monkeypatch.setattr(f"graphmod.detection.{step}", delete_first)
    with pytest.raises(IncompleteError, match=r"a\.mp4: cannot read") as caught:
        graphmod.detect(paths, tmp_path / "out", outputs=ALL)
    assert list(caught.value.result.videos) == ["b"] == [path.name for path in (tmp_path / "out/masks").iterdir()]


def test_a_damaged_frame_is_named_each_time_and_has_an_empty_mask(tmp_path):
    paths = [save(tmp_path / f"cam/{n:02}.jpg", frame) for n, frame in enumerate(walker()[0][30:62:2], 1)]
    paths[7].write_bytes(paths[7].read_bytes()[:900])
    for _ in range(2):
        with pytest.raises(IncompleteError, match="08\\.jpg: cannot read"):
            graphmod.detect(tmp_path / "cam", tmp_path / "out")
    assert [bool(np.any(load(tmp_path / f"out/masks/cam/bin00000{n}.png"))) for n in (7, 8, 9)] == [True, False, True]
