"""Seeded property tests: whatever a parser is given, it answers or raises GraphmodError, and quickly."""

import json

import numpy as np
import pytest

from graphmod import GraphmodError, Instance
from graphmod.config import read_settings, resolve
from graphmod.detection.controls import Region, seconds
from graphmod.evaluate.splits import read_splits
from graphmod.store.answers import read_answers
from graphmod.store.workspace import Layout, Workspace
from graphmod.video.images import read_image
from graphmod.video.truth import read_temporal_roi

VIDEOS = ["a/one", "b/two"]
MARK = {"frame": 1, "box": [0, 0, 2, 2], "mask": "04"}
ANSWERS = {"version": 1, "answers": [{"video": "a", "content": "", "size": [4, 4], "label": "static", "marks": [MARK]}]}
PARSERS = {
    "config.yaml": ("preset: fast\ndensities: [0.1, 0.2]\ngcn: {width: 8}\nsplits: a.json\n", read_settings),
    "config.json": ('{"learners": ["gcn"], "graph": {"k": 5}}', read_settings),
    "splits.yaml": ("1: {test: [one], train: [two]}\n2: [b/two]\n", lambda path: read_splits(path, VIDEOS, VIDEOS)),
    "splits.json": (
        '{"test": {"1": ["one"]}, "train": {"1": ["two"]}}',
        lambda path: read_splits(path, VIDEOS, VIDEOS),
    ),
    "splits.csv": ("split,video,role\n1,one,test\n1,two,train\n", lambda path: read_splits(path, VIDEOS, VIDEOS)),
    "roi.json": ("[[[0, 0], [9, 0], [9, 9]]]", lambda path: Region.of(path).mask((20, 20))),
    "roi.txt": ("x,y\n0,0\n9,0\n9,9\n", lambda path: Region.of(path).mask((20, 20))),
    "temporalROI.txt": ("470 1700", read_temporal_roi),
    "time.txt": ("00:01:30.5", lambda path: seconds("start", path.read_text("latin-1"))),
    "answers.json": (json.dumps(ANSWERS), lambda path: read_answers(Layout(path.parent))),
    "graphmod.json": (
        '{"format": "graphmod-workspace", "version": 1, "masks": ["a"]}',
        lambda path: Workspace(path.parent).config,
    ),
}


@pytest.mark.parametrize("name", PARSERS)
def test_mutated_files_never_crash(tmp_path, name):
    (text, parse), path, rng, refused = PARSERS[name], tmp_path / name, np.random.default_rng(0), 0
    path.write_text(text)
    parse(path)
    for _ in range(300):
        data = bytearray(text.encode())
        for at in rng.integers(len(data), size=rng.integers(1, 4)):
            data[at : at + rng.integers(4)] = bytes(
                rng.choice(list(b'[]{}",:- \n019ex.&*\xff\0'), rng.integers(3)).tolist()
            )
        path.write_bytes(data)
        try:
            parse(path)
        except GraphmodError as error:
            refused += 1
            assert "\n" not in str(error)
    assert refused


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffProtocol: GraphBGS\r\ndensities: 0.1; 0.2\r\n\r\ngcn:\r\n  Weight-Decay: 1e-3\r\n",
        "protocol: graphbgs\ndensities: 10%, 20%\ngcn: {weight_decay: 0.001}",
    ],
)
def test_config_files_as_people_write_them(tmp_path, text):
    (tmp_path / "a.yaml").write_text(text, newline="")
    clean = {"protocol": "graphbgs", "densities": [0.1, 0.2], "gcn": {"weight_decay": 0.001}}
    assert resolve(read_settings(tmp_path / "a.yaml")) == resolve(clean)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#" * (2 << 20), "larger than 1 MiB"),
        ("[" * 5000, "cannot read"),
        (
            "segmenter_options:\n  a0: &a0 [x]\n"
            + "".join(f"  a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "more than 100,000 values",
        ),
        ("densities: 0,1", "setting densities = '0'"),
    ],
    ids=["size", "depth", "aliases", "decimal-comma"],
)
def test_config_limits(tmp_path, text, cause):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(GraphmodError, match=cause):
        read_settings(tmp_path / "a.yaml")


def test_a_huge_image_is_refused_before_it_is_decoded(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 9000 9000 255\n")
    with pytest.raises(GraphmodError, match="above the limit"):
        read_image(tmp_path / "a.pgm")


def test_instances_survive_storage():
    rng = np.random.default_rng(0)
    for _ in range(100):
        mask = rng.random(rng.integers(1, 40, 2)) < rng.random()
        if mask.any():
            stored = Instance.from_row(Instance.from_mask(mask).to_row())
            np.testing.assert_array_equal(stored.within((0, 0, *mask.shape[::-1])), mask)
