import cv2
import numpy as np
import pytest

from benchmarks.plain import plain_features, plain_flow
from graphmod import Instance
from graphmod.features.lucas_kanade import lucas_kanade
from graphmod.features.median import temporal_median
from graphmod.features.paper import paper_features
from tests.motion.helpers import picture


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
