import cv2
import numpy as np
import pytest
from scipy import ndimage

from benchmarks.plain import plain_features, plain_flow
from graphmod import Instance
from graphmod.features.invariant import NAMES, invariant_features
from graphmod.features.lucas_kanade import lucas_kanade
from graphmod.features.median import temporal_median
from graphmod.features.paper import paper_features
from graphmod.instances import components
from graphmod.motion.background import commonest, find_backgrounds, middle
from graphmod.motion.camera import IDENTITY, align, landmarks
from graphmod.motion.clip import Clip
from graphmod.motion.measure import measure_motion
from graphmod.motion.sampler import BackgroundSampler, spread_over
from graphmod.synthetic.scene import EFFECTS, Scene
from graphmod.synthetic.textures import texture


def picture(seed, size=(96, 128)):
    return np.clip(texture(np.random.default_rng(seed), size, 400, 1.0), 0, 255).astype(np.uint8)


def motions_of(scene, indices):
    timeline = scene.scan()
    backgrounds = BackgroundSampler().update(scene, timeline, spread_over(range(scene.count)))
    return list(measure_motion(Clip("scene", indices, scene, timeline), timeline.rate, backgrounds, "generated"))


@pytest.mark.parametrize("count", [1, 2, 7, 30])
def test_median_is_exact(count):
    stack = np.random.default_rng(count).integers(0, 256, (count, 9, 11), np.uint8)
    np.testing.assert_array_equal(temporal_median(lambda: stack, (9, 11)), np.floor(np.median(stack, 0) + 0.5))


def test_flow_equals_the_plain_version_and_points_the_right_way():
    before = cv2.GaussianBlur(
        np.kron(np.random.default_rng(0).integers(0, 2, (12, 16)), np.full((6, 6), 255.0)), (0, 0), 1.2
    )
    after = cv2.warpAffine(before, np.array([[1, 0, 0.5], [0, 1, -0.25]]), (96, 72), borderMode=cv2.BORDER_REPLICATE)
    after, before = after.astype(np.uint8), before.astype(np.uint8)
    flow = lucas_kanade(after, before, (0, 0, 96, 72))
    np.testing.assert_allclose(flow.transpose(1, 2, 0), plain_flow(after, before), atol=1e-9)
    np.testing.assert_array_equal(lucas_kanade(after, before, (5, 9, 40, 72)), flow[:, 9:, 5:40])
    assert np.percentile(flow[0][flow[0] != 0], 75) == pytest.approx(0.5, abs=0.1)
    assert np.percentile(flow[1][flow[1] != 0], 25) == pytest.approx(-0.25, abs=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_853_columns_equal_the_plain_version(seed):
    rng = np.random.default_rng(seed)
    images = [
        np.clip(picture(seed + at)[..., 0] * 3.0 - 150 + rng.normal(0, 9, (96, 128)), 0, 255).astype(np.uint8)
        for at in range(3)
    ]
    masks = [
        cv2.circle(np.zeros((96, 128), np.uint8), centre, radius, 1, -1)
        for centre, radius in (((60, 40), 30), ((2, 90), 15), ((9, 9), 2), ((50, 50), 0))
    ]
    instances = [Instance.from_mask(mask) for mask in masks]
    fast, plain = paper_features(instances, *images), plain_features(instances, *images)
    assert fast.shape == (4, 853)
    assert fast[0, 0] > 0
    np.testing.assert_allclose(fast[:, :109], plain[:, :109], atol=1e-5)
    np.testing.assert_allclose(fast[:, 345:], plain[:, 345:], atol=1e-6)
    # In a flat patch scikit-image's interpolation can round below the centre, where the exact value equals it.
    np.testing.assert_allclose(fast[:, 109:345], plain[:, 109:345], atol=0.02)
    noise = rng.integers(0, 256, (3, 96, 128), np.uint8)
    np.testing.assert_allclose(paper_features(instances, *noise), plain_features(instances, *noise), atol=1e-3)


def test_camera_motion_is_recovered_despite_an_object():
    ground = picture(1, (200, 260))[..., 1].copy()
    truth = cv2.getRotationMatrix2D((130, 100), 1.0, 1.02) + np.array([[0, 0, 4], [0, 0, -2]])
    moved = cv2.warpAffine(ground, truth, (260, 200), borderMode=cv2.BORDER_REFLECT)
    moved[60:130, 40:110] = ground[60:130, 40:110]
    np.testing.assert_allclose(
        align(ground, moved, landmarks(ground)).view[:2] @ (130, 100, 1), truth @ (130, 100, 1), atol=0.3
    )
    assert align(ground, ground, landmarks(ground)).view is IDENTITY


def test_background_kernels_equal_plain_versions():
    stack = np.random.default_rng(0).integers(100, 140, (3, 9, 3, 5), np.uint8)
    np.testing.assert_array_equal(middle(list(stack[0])), np.sort(stack[0], 0))
    colour, _ = commonest(stack)
    for y, x in np.ndindex(3, 5):
        samples = stack[y, :, :, x].astype(int)
        apart = np.abs(samples[:, None] - samples).sum(2)
        members = apart[np.minimum(apart, 30).sum(1).argmin()] < 30
        np.testing.assert_allclose(colour[y, x], samples[members].mean(0), atol=0.5)


def test_a_cut_gives_two_backgrounds():
    views = find_backgrounds([picture(1)] * 9 + [picture(2)] * 7)
    np.testing.assert_array_equal([view.colour for view in views], [picture(1), picture(2)])


def test_cues_do_not_depend_on_where_a_chunk_starts():
    scene = Scene(4, ("pan", "shake"), 80, (96, 128))
    whole, part = motions_of(scene, range(80)), motions_of(scene, range(35, 47))
    for index in (35, 40, 46):
        np.testing.assert_array_equal(whole[index].cues.planes, part[index - 35].cues.planes)


def test_invariant_features_tell_movers_from_parked_things_at_any_resolution():
    scene = Scene(0, ("pan",))
    motion, owners = motions_of(scene, range(30, 31))[0], scene.render(30)[1]
    seen = [number for number in range(1, len(scene.actors) + 1) if (owners == number).sum() > 80]
    moves = np.array([scene.actors[number - 1].moves for number in seen])
    small, steps = invariant_features([Instance.from_mask(owners == number) for number in seen], motion, scene.size)
    doubled = [Instance.from_mask(np.kron(owners == number, np.ones((2, 2)))) for number in seen]
    large, large_steps = invariant_features(doubled, motion, (360, 480))
    np.testing.assert_allclose(large, small)
    np.testing.assert_allclose(large_steps, 2 * steps)
    chance = small[:, NAMES.index("chance")]
    assert chance[moves].min() > chance[~moves].max()


@pytest.mark.parametrize("effect", sorted(set(EFFECTS) - {"shake"}))
def test_scenes_repeat_and_each_effect_shows(effect):
    plain, first, again = (
        Scene(5, effects, 20, (64, 80)) for effects in (("shake",), ("shake", effect), ("shake", effect))
    )
    first.render(3)
    np.testing.assert_array_equal(first.render(19)[0], again.render(19)[0])
    assert (first.render(19)[0] != plain.render(19)[0]).any()


@pytest.mark.parametrize("share", [0, 0.3, 0.55, 1])
def test_components_equal_scipys(share):
    mask = np.random.default_rng(0).random((30, 40)) < share
    labels, count = ndimage.label(mask, np.ones((3, 3)))
    expected = {(labels == label).tobytes() for label in range(1, count + 1) if (labels == label).sum() >= 3}
    assert sorted(one.within((0, 0, 40, 30)).tobytes() for one in components(mask, 3)) == sorted(expected)
