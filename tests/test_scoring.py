from itertools import compress

import numpy as np
import pytest
import scipy.sparse as sp

import graphmod
from graphmod import GraphmodError, Instance
from graphmod.experiment.metrics import Counts, summarise
from graphmod.experiment.regions import Regions, frame_regions
from graphmod.instances import draw_mask
from graphmod.learn.labels import label_instances
from tests.helpers import load, save


def block(top, bottom, left, right, size=(40, 100)):
    mask = np.zeros(size, bool)
    mask[top:bottom, left:right] = True
    return Instance.from_mask(mask)


def test_the_papers_label_rule():
    levels = np.zeros((40, 100), np.uint8)
    levels[:20, :20], levels[30:, :50], levels[30:, 50:], levels[20:30] = 255, 85, 170, 50
    cases = [
        (block(0, 20, 0, 70), 1),  # IoU .29
        (block(0, 20, 0, 90), -1),  # IoU .22, a fifth on the object
        (block(0, 5, 15, 25), 1),  # IoU .06, half on it
        (block(0, 4, 16, 24), -1),  # IoU .04, half on it
        (block(0, 3, 0, 3), 1),  # IoU .022, all on it
        (block(0, 2, 0, 3), -1),  # IoU .015
        (block(20, 30, 0, 20), -1),  # A shadow
        (block(30, 40, 40, 60), 0),
    ]
    instances, expected = zip(*cases, strict=True)
    assert label_instances(instances, levels).tolist() == list(expected)
    assert not label_instances(instances, None).any()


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
    summary = summarise(
        [("a", "x", Counts(1, 0, 0, 9)), ("b", "x", Counts(0, 0, 5, 5)), ("c", "y", Counts(0, 0, 0, 9))]
    )
    assert summary["categories"]["x"]["f_measure"] == 0.5
    assert summary["overall"]["f_measure"] == 0.75


@pytest.mark.parametrize("seed", range(5))
def test_region_counts_equal_drawn_masks(seed):
    rng = np.random.default_rng(seed)
    instances = [Instance.from_mask(rng.random((15, 15)) < 0.7, origin=rng.integers(0, 15, 2)) for _ in range(12)]
    instances = [Instance.from_row(instance.to_row()) for instance in instances]
    levels, scores = rng.choice(np.uint8([0, 50, 85, 170, 255]), (30, 30)), rng.normal(0, 0.5, (12, 6))
    found = frame_regions(instances, levels)
    cover = sp.csr_array(np.array([np.isin(range(12), nodes) for nodes, _, _ in found], np.int32))
    counts = Regions(cover, np.array([pixels for _, *pixels in found])).counts(scores > 0)
    for trial, row in zip(scores.T, counts, strict=True):
        said = np.any(
            [one.within((0, 0, 30, 30)) & (score > 0) for one, score in zip(instances, trial, strict=True)], 0
        )
        np.testing.assert_array_equal(draw_mask(compress(instances, trial > 0), (30, 30)), 255 * said)
        assert row.tolist() == [
            (s & t).sum()
            for s, t in ((said, levels == 255), (said, levels <= 50), (~said, levels == 255), (~said, levels <= 50))
        ]


def test_evaluate_equals_the_sweep_and_an_independent_count(dataset, finished):
    assert graphmod.evaluate_masks(dataset, finished.masks) == finished.metrics
    for name, row in finished.metrics["videos"].items():
        said = np.array([load(path) for path in sorted((finished.masks / name).iterdir())])
        truth = np.array([load(path) for path in sorted((dataset / name / "groundtruth").iterdir())])
        assert set(np.unique(said)) <= {0, 255}
        assert [row[count] for count in ("tn", "fp", "fn", "tp")] == np.bincount(
            (2 * (truth > 0) + (said > 0)).ravel()
        ).tolist()
    assert finished.metrics["overall"]["f_measure"] > 0.3  # The masks compared above are not empty.


def test_evaluate_names_a_bad_mask(dataset, tmp_path):
    with pytest.raises(GraphmodError, match="no such folder"):
        graphmod.evaluate_masks(dataset, tmp_path)
    save(tmp_path / "bin000001.png", np.zeros((96, 128), np.uint8))
    with pytest.raises(GraphmodError, match=r"bin000002\.png: is missing"):
        graphmod.evaluate_masks(dataset / "still/a", tmp_path)
    save(tmp_path / "bin000002.png", np.zeros((9, 12), np.uint8))
    with pytest.raises(GraphmodError, match=r"bin000002\.png: is 12x9"):
        graphmod.evaluate_masks(dataset / "still/a", tmp_path)
