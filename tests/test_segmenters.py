import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco

import graphmod
from graphmod import GraphmodError, Instance
from graphmod.segment.carrying import Flows, blend
from graphmod.segment.cutting import Cut
from graphmod.segment.mask_rcnn import is_kept
from graphmod.video.images import read_levels
from tests.conftest import needs
from tests.helpers import ROOT, command, f_measure, save, table, walker

SQUARE = np.zeros((20, 30), np.uint8)
SQUARE[4:12, 6:16] = 1


@pytest.fixture
def videos(tmp_path):
    for name, number in ((name, number) for name in ("x/a", "y/b") for number in (0, 1)):
        save(tmp_path / "data" / name / f"input/in{number:06}.png", SQUARE * 99)
    return tmp_path / "data"


def nodes(videos, **settings):
    graphmod.build_nodes(videos, videos.parent / "work", ray="off", scenes=0, **settings)
    return [(row["video"], row["frame"], row["box"], row["class"]) for row in table(videos.parent / "work/nodes")]


def coco_file(path, names, segmentation):
    path.parent.mkdir(parents=True, exist_ok=True)
    images = [{"id": at, "file_name": name} for at, name in enumerate(names)]
    annotations = [{"image_id": at, "category_id": 7, "segmentation": segmentation} for at in range(len(names))]
    path.write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": [{"id": 7, "name": "cat"}]}),
        "utf-8-sig",
    )
    return str(path)


@pytest.mark.parametrize(
    "segmentation",
    [
        [[6, 4, 16, 4, 16, 12, 6, 12]],
        {"size": [20, 30], "counts": coco.encode(np.asfortranarray(SQUARE))["counts"].decode()},
        {"size": [20, 30], "counts": [124, *[8, 12] * 9, 8, 288]},
    ],
    ids=["polygon", "compressed", "plain"],
)
def test_coco_instances(videos, tmp_path, segmentation):
    expected = [("x/a", 2, [6, 4, 16, 12], "cat"), ("y/b", 1, [6, 4, 16, 12], "cat")]
    one = coco_file(tmp_path / "all.json", ["D:\\set\\X\\a\\input\\in000001.png", "b/in000000.png"], segmentation)
    assert nodes(videos, segmenter="coco", segmenter_options={"path": one}) == expected
    for name, number in (("x/a", 1), ("b", 0)):
        coco_file(tmp_path / f"each/{name}.json", [f"in{number:06}.png"], segmentation)
    assert nodes(videos, segmenter="coco", segmenter_options={"path": str(tmp_path / "each")}) == expected


@pytest.mark.parametrize(
    ("segmentation", "cause"),
    [
        ({"size": [9, 9], "counts": [81]}, "is 9x9"),
        ([[0, 0, 1e12, 0, 5, 5]], "far outside"),
        ([], "no segmentation"),
        (None, "cannot read"),
    ],
)
def test_bad_coco_instances(videos, tmp_path, segmentation, cause):
    path = coco_file(tmp_path / "all.json", ["a/0.png", "b/0.png"], segmentation)
    with pytest.raises(GraphmodError, match=rf"all\.json.*{cause}"):
        nodes(videos, segmenter="coco", segmenter_options={"path": path})


def test_png_instances_in_any_encoding(videos, tmp_path):
    ids = SQUARE + 2 * np.eye(20, 30, -18, np.uint8)
    palette = Image.fromarray(ids).convert("P")
    palette.putpalette([9, 9, 9] * 3)
    save(tmp_path / "ids/x/a/0.png", ids.astype(np.uint16) * 1000)
    palette.save(tmp_path / "ids/x/a/1.png")
    save(tmp_path / "ids/b/frame_0.PNG", np.dstack([ids * 0, ids * 50, ids * 0]))
    assert (
        command(
            "nodes",
            videos,
            "-o",
            tmp_path / "work",
            "--instances",
            tmp_path / "ids",
            "--ray",
            "off",
            "--set",
            "scenes=0",
        ).stderr
        == ""
    )
    assert [row["box"] for row in table(tmp_path / "work/nodes")] == [[6, 4, 16, 12], [0, 18, 2, 20]] * 3


class Bright:
    def __init__(self, level, frames=None):
        self.level, self.frames = level, frames

    def segment(self, clip):
        return [[Instance.from_mask(frame[..., 0] > self.level, category="lamp")] for frame in clip][: self.frames]


def test_a_users_own_segmenter(videos):
    own = {"segmenter": "tests.test_segmenters:Bright"}
    assert nodes(videos, segmenter_options={"level": 50}, **own)[0] == ("x/a", 1, [6, 4, 16, 12], "lamp")
    assert nodes(videos, segmenter_options={"level": 200}, **own) == []
    for settings, cause in (
        (own | {"segmenter_options": {"levle": 1}}, "segmenter_options"),
        (own | {"segmenter_options": {"level": 1, "frames": 1}}, "frame 2: Bright gave nothing"),
        ({"segmenter": "absent:Class"}, "cannot import"),
    ):
        with pytest.raises(GraphmodError, match=cause):
            nodes(videos, **settings)


def test_the_authors_filters():
    cases = [((3, 14), "car"), ((2, 99), "car"), ((6, 6), "car"), ((30, 30), "bench")]
    kept = [is_kept(Instance.from_mask(np.ones(shape), 1, name), (240, 320)) for shape, name in cases]
    assert kept == [True, False, False, False]


def test_without_detectron2_the_error_says_how_to_get_it(videos, monkeypatch):
    monkeypatch.setitem(sys.modules, "detectron2", None)
    with pytest.raises(GraphmodError, match="make detectron2"):
        nodes(videos, preset="paper")


def test_detectron2_in_its_own_environment():
    python = ROOT / ".venv-detectron2/bin/python"
    needs(python.exists(), "run `make detectron2`")
    done = subprocess.run(
        [python, "-m", "pytest", "-q", "tests/detectron2_suite.py"], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_masks_are_carried_between_key_frames():
    frames, truth = (part[38:47] for part in walker())
    first, last = (Cut(truth[at].astype(np.uint8), truth[at].astype(np.float32), [(0.9, "car")]) for at in (0, 8))
    flows = Flows(list(frames))
    ahead, behind = flows.carry(first, 0, 7), flows.carry(last, 8, 1)
    for at in range(1, 8):
        (carried,) = blend(ahead[at], behind[at], np.full((120, 160), -4, np.float32)).instances()
        assert carried.category == "car"
        assert carried.iou(Instance.from_mask(truth[at])) > 0.85


def test_the_accurate_preset_names_and_outlines_real_objects(shared, tmp_path):
    highway = shared / "cdnet/baseline/highway"
    result = graphmod.detect(highway, preset="accurate", start=32, end=33, classes=["Car", "truck"])
    truth = np.array([read_levels(highway / f"groundtruth/gt{frame.index + 1:06}.png") for frame in result])
    assert f_measure(np.array([frame.mask for frame in result]) * (truth != 170), truth == 255) > 0.85
    assert {one.category for frame in result for one in frame.objects} <= {"car", "truck"}
    with pytest.raises(GraphmodError, match="has no 'lorry'"):
        graphmod.detect(highway, preset="accurate", classes=["lorry"])
