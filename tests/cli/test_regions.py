"""Polygon files as people type them."""

import numpy as np
import pytest

from graphmod import GraphmodError
from graphmod.detection.controls import Region

TWO = [[[0, 0], [9, 0], [9, 9]], [[12, 12], [19, 12], [19, 19]]]


@pytest.mark.parametrize(
    "text",
    [
        "0,0 9,0 9,9\ndoor: 12,12 19,12 19,19",
        "Gate 2: 0,0 9,0 9,9\nzone1=12,12 19,12 19,19",
        "front gate 0,0 9,0 9,9\n12,12 19,12 19,19  # the door, 2 m wide",
        'name,x1,y1,x2,y2,x3,y3\ngate,0,0,9,0,9,9\n"back door",12,12,19,12,19,19',
        "y,x\n0,0\n0,9\n9,9\nnext\n12,12\n12,19\n19,19",
        "Gate 1\n0,0\n9,0\n9,9\n\nGate 2\nx,y\n12,12\n19,12\n19,19",
    ],
)
def test_a_polygon_with_a_name_counts(tmp_path, text):
    (tmp_path / "roi.txt").write_text(text)
    np.testing.assert_array_equal(Region.of(tmp_path / "roi.txt").mask((20, 20)), Region.of(TWO).mask((20, 20)))


@pytest.mark.parametrize("text", ["0,0 9,0 9,9\n12,12 19,l2 19,19", "0,0\n#N/A,9\n9,9\n9,0", "0,0\n9,O\n9,9\n0,9"])
def test_a_word_among_the_numbers_is_refused(tmp_path, text):
    (tmp_path / "roi.txt").write_text(text)
    with pytest.raises(GraphmodError, match="line 2 has a word"):
        Region.of(tmp_path / "roi.txt")
