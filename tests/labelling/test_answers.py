"""Answers follow their footage, and nothing but their own undo takes one away."""

import json
import shutil

import pytest

import graphmod
from graphmod.labelling.session import Session
from graphmod.learn.model import Model, load_model, shipped_model
from graphmod.store.answers import read_answers
from graphmod.store.workspace import Workspace
from tests.helpers import dismiss, moving_pixels, save, short_clip, walker


def labels(work):
    return [(answer.video, answer.label) for answer in read_answers(Workspace(work).paths)]


@pytest.fixture
def work(tmp_path):
    """A folder in which the object of a.mp4 has been called static."""
    assert moving_pixels(graphmod.detect(short_clip(tmp_path / "a.mp4"), tmp_path / "work")) > 5000
    dismiss(Session(Workspace(tmp_path / "work")))
    return tmp_path / "work"


def test_answers_follow_a_video_that_is_renamed_and_moved(work):
    (work.parent / "archive/monday").mkdir(parents=True)
    (work.parent / "a.mp4").rename(work.parent / "archive/monday/gate.mp4")
    assert moving_pixels(graphmod.detect(work.parent / "archive", work)) < 500


def test_answers_leave_footage_that_only_begins_alike(tmp_path):
    def record(frames):
        for number, frame in enumerate(frames, 1):
            save(tmp_path / f"cam/{number:02}.png", frame)
        return graphmod.detect(tmp_path / "cam", tmp_path / "work")

    frames = walker()[0][30:62:2]
    record(frames)
    dismiss(Session(Workspace(tmp_path / "work")))
    assert moving_pixels(record(frames)) < 500
    assert moving_pixels(record([frames[0], *(frames[1:] ^ 1)])) > 5000


def test_answers_of_version_1_are_upgraded_and_then_follow_too(work):
    stored = json.loads((work / "answers.json").read_bytes())
    old = [
        {key: one[key] for key in ("video", "size", "label", "marks")} | {"content": one["opening"]}
        for one in stored["answers"]
    ]
    for name in ("a.mp4", "renamed.mp4"):
        (work / "answers.json").write_text(json.dumps(stored | {"version": 1, "answers": old}))
        assert moving_pixels(graphmod.detect((work.parent / "a.mp4").rename(work.parent / name), work)) < 500
        assert json.loads((work / "answers.json").read_bytes()) == stored


def test_undo_spares_a_video_that_the_page_does_not_list(work):
    graphmod.detect(short_clip(work.parent / "b.mp4", 8), work)
    (work.parent / "a.mp4").unlink()
    session = Session(Workspace(work))
    dismiss(session)
    assert session.state()["answers"] == ["static"]
    session.undo()
    session.undo()
    assert labels(work) == [("a", "static")]


def test_train_needs_no_cache_and_stores_an_answer_once(work):
    shipped, mine = load_model(shipped_model("fast")), work.parent / "mine.model"
    Model(shipped.card.model_copy(update={"trained_on": ["elsewhere"]}), shipped.arrays).save(mine)
    graphmod.detect(work.parent / "a.mp4", work, model=mine)
    first = graphmod.train(work, mine).read_bytes()
    assert load_model(mine).card.trained_on == ["a", "elsewhere"]
    assert len(load_model(mine).arrays["examples"]) > len(shipped.arrays["examples"])
    shutil.rmtree(work / "cache")
    assert graphmod.train(work, mine).read_bytes() == first
    graphmod.detect(work.parent / "a.mp4", work, model=mine)
    assert graphmod.train(work, mine).read_bytes() == first
