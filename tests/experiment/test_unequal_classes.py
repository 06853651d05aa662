"""Datasets on which a learner could get most nodes right by naming one class."""

import numpy as np
import pytest

import graphmod
from graphmod import Instance
from graphmod.synthetic.textures import texture
from tests.helpers import save, table

FRAMES, SIDE = 12, 10


def squares(moving, static, index):
    """The corners of a frame's instances. The moving ones come first."""
    walking = [(4 + 40 * (at % 3) + 2 * index, 2 + 13 * (at // 3)) for at in range(moving)]
    return walking + [(2 + 12 * (at % 10), 42 + SIDE * (at // 10)) for at in range(static)]


class Squares:
    def __init__(self, moving, static):
        self.counts = moving, static

    def segment(self, clip):
        for index in clip.indices:
            yield [Instance.from_mask(np.ones((SIDE, SIDE)), origin=corner) for corner in squares(*self.counts, index)]


def write_squares(folder, moving, seed):
    rng = np.random.default_rng(seed)
    ground, skin = 0.6 * texture(rng, (96, 128), 60, 0.5) + 70, texture(rng, (SIDE, SIDE), 8, 0.6) * rng.random(3)
    for index in range(FRAMES):
        frame, truth = ground + rng.normal(0, 1 + seed, ground.shape), np.zeros((96, 128), np.uint8)
        for left, top in squares(moving, 0, index):
            frame[top : top + SIDE, left : left + SIDE], truth[top : top + SIDE, left : left + SIDE] = skin, 255
        save(folder / f"input/in{index + 1:06}.png", frame.clip(0, 255).astype(np.uint8))
        save(folder / f"groundtruth/gt{index + 1:06}.png", truth)


@pytest.mark.parametrize(("moving", "static", "videos"), [(1, 49, 4), (9, 1, 4), (3, 10, 2)], ids=["2%", "90%", "two"])
def test_no_learner_collapses_to_one_class(tmp_path, moving, static, videos):
    for seed in range(videos):
        write_squares(tmp_path / f"data/{seed}", moving, seed)
    own = {"segmenter": f"{__name__}:Squares", "segmenter_options": {"moving": moving, "static": static}}
    (tmp_path / "splits.json").write_text('{"1": ["1"]}')
    own |= {"splits": tmp_path / "splits.json", "densities": [0.05, 0.2], "repetitions": 1, "gcn": {"epochs": 60}}
    rows = table(graphmod.run(tmp_path / "data", tmp_path / "work", ray="off", **own).results)
    assert {"spline", "gcn", "inductive"} == {row["learner"] for row in rows}
    for row in rows:
        static_kept = row["fp"] / (static * FRAMES * SIDE**2)
        assert row["recall"] > 0.7 and static_kept < 0.3, row
