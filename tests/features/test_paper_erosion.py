import numpy as np
import pytest
from scipy import ndimage

from graphmod import Instance
from graphmod.features.paper import OCTAGON, eroded


@pytest.mark.parametrize("seed", range(20))
def test_erosion_is_that_of_a_whole_frame_whose_border_does_not_erode(seed):
    rng, frame = np.random.default_rng(seed), np.zeros((24, 30), bool)
    top, bottom, left, right = rng.choice([0, 0, 1, 2, 5], 4)
    frame[top : 24 - bottom, left : 30 - right] = True
    frame &= rng.random(frame.shape) > 0.01
    instance = Instance.from_mask(frame)
    expected = ndimage.binary_erosion(frame, OCTAGON, border_value=1)
    np.testing.assert_array_equal(eroded(instance, frame.shape), expected[instance.window])
