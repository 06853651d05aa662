import numpy as np
import pytest

from graphmod.motion.background import commonest, find_backgrounds, sort_pixels
from tests.motion.helpers import picture


def test_background_kernels_equal_plain_versions():
    stack = np.random.default_rng(0).integers(100, 140, (3, 9, 3, 5), np.uint8)
    np.testing.assert_array_equal(sort_pixels(list(stack[0])), np.sort(stack[0], 0))
    colour, _ = commonest(stack)
    for y, x in np.ndindex(3, 5):
        samples = stack[y, :, :, x].astype(int)
        apart = np.abs(samples[:, None] - samples).sum(2)
        members = apart[np.minimum(apart, 30).sum(1).argmin()] < 30
        np.testing.assert_allclose(colour[y, x], samples[members].mean(0), atol=0.5)


def test_a_cut_gives_two_backgrounds():
    views = find_backgrounds([picture(1)] * 9 + [picture(2)] * 7)
    np.testing.assert_array_equal([view.colour for view in views], [picture(1), picture(2)])


def with_box(ground):
    shown = ground.copy()
    shown[30:60, 40:60] = 250, 30, 200
    return shown


def boxes_in(shown, background):
    return (shown == (250, 30, 200)).all(2) & (background.colour != shown).any(2)


@pytest.mark.parametrize("present", [range(4, 20), range(16)], ids=["arrives", "leaves"])
def test_what_stands_for_most_of_a_video_is_not_its_background(present):
    samples = [with_box(picture(1)) if at in present else picture(1) for at in range(20)]
    np.testing.assert_array_equal(find_backgrounds(samples)[0].colour, with_box(picture(1)))
    np.testing.assert_array_equal(find_backgrounds(samples, (), boxes_in)[0].colour, picture(1))


def test_the_ground_under_an_arrival_is_handed_on_from_span_to_span():
    backgrounds = find_backgrounds([picture(1)] * 9)
    for _ in range(3):
        backgrounds = find_backgrounds([with_box(picture(1))] * 9, backgrounds, boxes_in)
    np.testing.assert_array_equal(backgrounds[0].colour, picture(1))
