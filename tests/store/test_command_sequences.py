"""Random commands on one folder never change another video's results, an answer or a user's file."""

import os
import shutil
from contextlib import suppress

import numpy as np
import pytest

import graphmod
from graphmod import GraphmodError, IncompleteError
from graphmod.labelling.session import Session
from graphmod.store.workspace import Workspace
from graphmod.synthetic.scene import Scene
from tests.helpers import contents, dismiss, short_clip, write_dataset

USER_FILES = [
    *("notes.txt", "masks/a/bin000500.png", "masks/mine/bin000001.png", "videos/b/summary.html", "report/mine.csv"),
    *("videos/a/clips/event-0007.mp4", "masks/one/bin000900.png", "nodes/a/mine.parquet", "best.yaml"),
]


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    clips = [short_clip(folder / name, seed) for seed, name in enumerate(["a.mp4", "b.mp4", "cam2/a.mp4", "a.avi"], 3)]
    (folder / "broken.mp4").write_bytes(b"not a video")
    scenes = {"one": Scene(0, ("crowd",), 10, (64, 96)), "two": Scene(1, ("crowd",), 10, (64, 96))}
    return clips, folder / "broken.mp4", write_dataset(folder / "scenes", scenes)


class Folder:
    """Each command returns the footage that it was given."""

    def __init__(self, out, footage, rng):
        self.out, (self.clips, self.broken, self.dataset), self.rng, self.mine = out, footage, rng, {}

    def detect(self, *others, clip=None):
        clip, outputs = clip or self.rng.choice(self.clips), ["masks", "mot", "clips"][: self.rng.integers(1, 4)]
        graphmod.detect([clip, *others], self.out, outputs=outputs, min_area=self.rng.choice([0, 0, 5000]))
        return [clip]

    def fail(self):
        with pytest.raises(IncompleteError, match="broken"):
            self.detect(self.broken, clip=self.broken)
        return []

    def kill(self):
        """A kill leaves the folder as it was at some moment, so it is copied then, and put back afterwards."""
        real, copy, countdown = os.replace, self.out.with_name("killed"), [self.rng.integers(1, 45)]

        def replace(*arguments):
            countdown[0] -= 1
            if not countdown[0]:
                shutil.copytree(self.out, copy)
            real(*arguments)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, "replace", replace)
            given = self.detect()
        if copy.exists():
            shutil.rmtree(self.out)
            copy.rename(self.out)
        return given

    def run(self):
        graphmod.run(self.dataset, self.out, ray="off", learners="spline", densities=0.5, repetitions=1)
        return list(self.dataset.iterdir())

    def answer(self):
        session = Session(Workspace(self.out))
        dismiss(session, self.rng.integers(len(session.clips)))
        return []

    def train(self):
        with suppress(GraphmodError):  # There may be nothing to learn from yet.
            graphmod.train(self.out, self.out / "mine.model")
        return []

    def drop(self):
        for name in self.rng.choice(USER_FILES, 3):
            (self.out / name).parent.mkdir(parents=True, exist_ok=True)
            (self.out / name).write_bytes(self.mine.setdefault(name, self.rng.bytes(9)))
        return []

    def results(self):
        """Each source's files and rows of events.csv, told by the names that it has held."""
        files, rows = contents(self.out, "masks", "videos"), (self.out / "events.csv").read_text().splitlines()
        return {
            (results.source, name): (
                {file: data for file, data in files.items() if file.split("/")[1] == name and file not in self.mine},
                [row for row in rows if row.startswith(f"{name},")],
            )
            for name, results in Workspace(self.out).manifest.results.items()
        }

    def answers(self):
        return contents(self.out, "answers.json").get("answers.json", b"").removesuffix(b"]}")


@pytest.mark.parametrize("seed", range(2))
def test_nothing_but_the_given_videos_results_ever_changes(footage, tmp_path, seed):
    folder = Folder(tmp_path / "out", footage, rng := np.random.default_rng(seed))
    folder.detect()
    commands = ["detect", "kill"] * 5 + ["answer", "drop", "fail"] * 2 + ["run", "train"]
    for command in [*rng.permutation(commands), "detect"]:
        before, answers = folder.results(), folder.answers()
        given, after = list(map(str, getattr(folder, command)())), folder.results()
        for (source, name), (files, rows) in before.items():
            if source not in given:
                assert after[source, name][0] == files, command
                assert after[source, name][1] == rows, command
        assert folder.answers().startswith(answers) if command == "answer" else folder.answers() == answers
        assert contents(folder.out, "absent", *folder.mine) == folder.mine
    assert not [name for name in contents(folder.out) if "partial" in name or "staging" in name]
    assert len({source for source, _ in folder.results()}) == len(folder.results()) > 4
