"""Seeded property tests: whatever a parser is given, it answers or raises GraphmodError, and quickly."""

import json

import numpy as np
import pytest

from graphmod import GraphmodError, Instance
from graphmod.config import read_settings, resolve
from graphmod.detection.controls import Region, seconds
from graphmod.experiment.splits import read_splits
from graphmod.motion.clip import Clip
from graphmod.segment.coco import CocoInstances
from graphmod.store.answers import read_answers
from graphmod.store.workspace import Layout, Workspace
from graphmod.synthetic.scene import Scene
from graphmod.video.frames import Timeline
from graphmod.video.truth import read_temporal_roi

VIDEOS = ["a/one", "b/two"]
MARK = {"frame": 1, "box": [0, 0, 2, 2], "mask": "04"}
ANSWERS = {"version": 1, "answers": [{"video": "a", "content": "", "size": [4, 4], "label": "static", "marks": [MARK]}]}
SHAPES = [[[0, 0, 9, 0, 9, 9]], {"size": [12, 12], "counts": [3, 5, 136]}, {"size": [12, 12], "counts": "35X4"}]
COCO = {
    "images": [{"id": 1, "file_name": "one/1.jpg", "height": 12, "width": 12}],
    "annotations": [{"image_id": 1, "category_id": 1, "score": 0.9, "segmentation": shape} for shape in SHAPES],
    "categories": [{"id": 1, "name": "car"}],
}


def read_coco(path):
    clip = Clip("one", range(1), Scene(0), Timeline(1, (12, 12)))
    return [one.to_row() for one in next(CocoInstances(path, videos=["one"]).segment(clip))]


PARSERS = {
    "coco.json": (json.dumps(COCO), read_coco),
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


def test_a_decimal_comma_is_refused_not_misread(tmp_path):
    (tmp_path / "a.yaml").write_text("densities: 0,1")
    with pytest.raises(GraphmodError, match="setting densities = '0'"):
        read_settings(tmp_path / "a.yaml")


@pytest.mark.parametrize("counts", ["35", "35X5"], ids=["short", "long"])
def test_rle_that_does_not_fill_the_frame_is_refused(tmp_path, counts):
    (tmp_path / "a.json").write_text(json.dumps(COCO).replace("35X4", counts))
    with pytest.raises(GraphmodError, match="RLE"):
        read_coco(tmp_path / "a.json")


def test_instances_survive_storage():
    rng = np.random.default_rng(0)
    for _ in range(100):
        mask = rng.random(rng.integers(1, 40, 2)) < rng.random()
        if mask.any():
            stored = Instance.from_row(Instance.from_mask(mask).to_row())
            np.testing.assert_array_equal(stored.within((0, 0, *mask.shape[::-1])), mask)
