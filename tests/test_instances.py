import numpy as np
import pytest
from scipy import ndimage

from graphmod.instances import components


@pytest.mark.parametrize("share", [0, 0.3, 0.55, 1])
def test_components_equal_scipys(share):
    mask = np.random.default_rng(0).random((30, 40)) < share
    labels, count = ndimage.label(mask, np.ones((3, 3)))
    expected = {(labels == label).tobytes() for label in range(1, count + 1) if (labels == label).sum() >= 3}
    assert sorted(one.within((0, 0, 40, 30)).tobytes() for one in components(mask, 3)) == sorted(expected)
