"""What a user may say about what counts as moving."""

import numpy as np
import pytest

import graphmod
from graphmod import GraphmodError
from graphmod.detection.controls import Controls, Region, seconds
from tests.helpers import save


def test_controls(clip, found, tmp_path):
    def masks(**controls):
        return np.array([frame.mask > 0 for frame in graphmod.detect(clip, tmp_path, **controls)])

    plain, half = np.array([frame.mask > 0 for frame in found]), np.zeros((120, 160), bool)
    half[:, :80] = True
    for roi in ("0,0 79,0 79,119 0,119", save(tmp_path / "half.png", half[::2, ::2]), half):
        np.testing.assert_array_equal(masks(roi=roi), plain & half)
    assert not masks(min_area=5000).any()
    assert masks(sensitivity=0).sum() <= plain.sum() <= masks(sensitivity=1).sum()
    assert len(masks(start="0:02", end=3)) == 25
    assert min(path.name for path in (tmp_path / "masks/clip").iterdir()) == "bin000034.png"
    for controls, cause in (
        ({"start": 99}, "lasts 4.30 s"),
        ({"classes": ["car"]}, "accurate"),
        ({"roi": np.ones((9, 90))}, "not the shape"),
    ):
        with pytest.raises(GraphmodError, match=cause):
            masks(**controls)


@pytest.mark.parametrize("text", ["90", "90s", "1m30s", "1:30", "00:01:30.000", "1.5min"])
def test_times(text):
    assert seconds("start", text) == 90


@pytest.mark.parametrize(
    "text",
    [
        "[[[1, 2], [9, 2], [9, 8]]]",
        "1,2 9,2 9,8",
        "\ufeffZone 1\r\nx;y\r\n1;2\r\n\r\n9;2\r\n9;8\r\n",
        "(1, 2), (9, 2), (9.0, 8)",
    ],
)
def test_polygon_files_as_people_write_them(tmp_path, text):
    (tmp_path / "roi.txt").write_text(text, newline="")
    np.testing.assert_array_equal(Region.of(tmp_path / "roi.txt").polygons, [[[1, 2], [9, 2], [9, 8]]])


@pytest.mark.parametrize(("sensitivity", "kept"), [(0, [2]), (0.5, [1, 2]), (1, [0, 1, 2])])
def test_a_higher_sensitivity_keeps_more_doubtful_objects(sensitivity, kept):
    objects = [graphmod.Instance.from_mask(np.ones((3, 3)))] * 3
    assert list(Controls(sensitivity=sensitivity).moving(objects, np.array([-0.5, 0.5, 0.95]), None)) == kept
