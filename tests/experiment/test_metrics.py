from itertools import compress

import numpy as np
import pytest
import scipy.sparse as sp

from graphmod import Instance
from graphmod.experiment.metrics import Counts, summarise
from graphmod.experiment.regions import Regions, frame_regions
from graphmod.instances import draw_mask


def test_official_metrics_and_their_averaging():
    expected = {
        "recall": 0.6,
        "specificity": 0.88 / 0.9,
        "fpr": 2 / 90,
        "fnr": 0.4,
        "pwc": 6,
        "precision": 0.75,
        "f_measure": 2 / 3,
    }
    assert Counts(6, 2, 4, 88).metrics() == pytest.approx(expected)
    videos = [("a", "x", Counts(1, 0, 0, 9)), ("b", "x", Counts(0, 0, 5, 5)), ("c", "y", Counts(0, 0, 0, 9))]
    rows = {name: {"category": category} | counts.metrics() for name, category, counts in videos}
    summary = summarise(rows | {"d": rows["b"] | {"seen": True}})
    assert summary["categories"]["x"]["f_measure"] == 0.5
    assert summary["overall"]["f_measure"] == 0.75


@pytest.mark.parametrize("seed", range(5))
def test_region_counts_equal_drawn_masks(seed):
    rng = np.random.default_rng(seed)
    instances = [Instance.from_mask(rng.random((15, 15)) < 0.7, origin=rng.integers(0, 15, 2)) for _ in range(12)]
    instances = [Instance.from_row(instance.to_row()) for instance in instances]
    truth, scores = rng.choice(np.uint8([0, 50, 85, 170, 255]), (30, 30)), rng.normal(0, 0.5, (12, 6))
    found = frame_regions(instances, truth)
    cover = sp.csr_array(np.array([np.isin(range(12), nodes) for nodes, _, _ in found], np.int32))
    counts = Regions(cover, np.array([pixels for _, *pixels in found])).counts(scores > 0)
    for trial, row in zip(scores.T, counts, strict=True):
        said = np.any(
            [one.within((0, 0, 30, 30)) & (score > 0) for one, score in zip(instances, trial, strict=True)], 0
        )
        np.testing.assert_array_equal(draw_mask(compress(instances, trial > 0), (30, 30)), 255 * said)
        assert row.tolist() == [
            (s & t).sum()
            for s, t in ((said, truth == 255), (said, truth <= 50), (~said, truth == 255), (~said, truth <= 50))
        ]
