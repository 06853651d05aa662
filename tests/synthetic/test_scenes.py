import numpy as np
import pytest

from graphmod.synthetic.scene import EFFECTS, Scene


@pytest.mark.parametrize("effect", sorted(set(EFFECTS) - {"shake"}))
def test_scenes_repeat_and_each_effect_shows(effect):
    plain, first, again = (
        Scene(5, effects, 20, (64, 80)) for effects in (("shake",), ("shake", effect), ("shake", effect))
    )
    first.render(3)
    np.testing.assert_array_equal(first.render(19)[0], again.render(19)[0])
    assert (first.render(19)[0] != plain.render(19)[0]).any()
