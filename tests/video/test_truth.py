"""Masks and temporal regions of interest."""

import numpy as np
import pytest
from PIL import Image

from graphmod.video.images import read_mask
from graphmod.video.truth import read_temporal_roi
from tests.helpers import save


def test_mask_encodings_agree(tmp_path):
    mask = np.eye(8, dtype=np.uint8)
    palette = Image.fromarray(1 - mask).convert("P")
    palette.putpalette([255, 255, 255, 0, 0, 0])
    palette.save(tmp_path / "palette.bmp")
    forms = {"unit": mask, "bits": mask > 0, "rgb": np.dstack([255 * mask] * 3), "deep": mask * np.uint16(65535)}
    forms["red"] = np.dstack([128 * mask, 0 * mask, 0 * mask])
    for path in [tmp_path / "palette.bmp", *(save(tmp_path / f"{name}.png", form) for name, form in forms.items())]:
        np.testing.assert_array_equal(read_mask(path), 255 * mask, err_msg=path.name)


@pytest.mark.parametrize("text", ["470 1700", "\ufeff470\t1700\r\n", "470,1700", "first;last\n\n470;1700\n"])
def test_temporal_roi_as_people_type_it(tmp_path, text):
    (tmp_path / "roi.txt").write_text(text)
    assert read_temporal_roi(tmp_path / "roi.txt") == (470, 1700)
