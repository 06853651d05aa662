import json

import numpy as np
import pytest
from pycocotools import mask as coco

from graphmod import GraphmodError
from tests.segment.helpers import SQUARE, nodes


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
