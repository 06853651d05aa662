import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist

import graphmod
from graphmod.experiment.davis import frame_measures
from tests.helpers import load


def boundary(mask):
    height, width = mask.shape
    return [
        (y, x)
        for y, x in np.ndindex(height, width)
        if any(
            y + dy < height and x + dx < width and mask[y + dy, x + dx] != mask[y, x]
            for dy, dx in ((0, 1), (1, 0), (1, 1))
        )
    ]


def plain(predicted, truth):
    """DAVIS's J and F, pixel by pixel."""
    found, true = predicted & (truth != 170), truth == 255
    jaccard = (found & true).sum() / (found | true).sum() if (found | true).any() else 1
    ours, theirs = boundary(found), boundary(true)
    if not ours or not theirs:
        return jaccard, float(not ours and not theirs)
    near = cdist(ours, theirs) <= np.ceil(0.008 * np.hypot(*truth.shape))
    precision, recall = near.any(1).mean(), near.any(0).mean()
    return jaccard, 2 * precision * recall / (precision + recall) if precision + recall else 0


@pytest.mark.parametrize("seed", range(12))
def test_j_and_boundary_f_equal_the_plain_definitions(seed):
    rng, size = np.random.default_rng(seed), (20, 30 + 25 * seed)
    field, noise, void = (ndimage.gaussian_filter(rng.normal(size=size), 3) for _ in range(3))
    level = np.quantile(field, rng.choice([0.5, 0.9, 0.99]))
    truth = np.where(void > np.quantile(void, 0.9), 170, 255 * (field > level)).astype(np.uint8)
    nothing, everything = np.zeros(size, bool), np.ones(size, bool)
    for predicted, given in (
        (field + noise > level, truth),
        (nothing, truth),
        (everything, truth),
        (nothing, 0 * truth),
    ):
        assert frame_measures(predicted, given) == pytest.approx(plain(predicted, given))


def test_a_videos_figures_are_means_over_its_frames(dataset, finished):
    pairs = zip(
        sorted((finished.masks / "still/a").iterdir()), sorted((dataset / "still/a/groundtruth").iterdir()), strict=True
    )
    row = graphmod.evaluate_masks(dataset, finished.masks)["videos"]["still/a"]
    expected = np.mean([plain(load(mask) > 0, load(truth)) for mask, truth in pairs], 0)
    assert [row["jaccard"], row["boundary_f"]] == pytest.approx(expected)
    assert 0.2 < expected.min() < 1
