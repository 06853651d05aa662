import numpy as np
import pytest

import graphmod
from graphmod import GraphmodError
from tests.helpers import load, save


def test_evaluate_equals_the_sweep_and_an_independent_count(dataset, finished):
    assert graphmod.evaluate_masks(dataset, finished.masks) == finished.metrics
    for name, row in finished.metrics["videos"].items():
        said = np.array([load(path) for path in sorted((finished.masks / name).iterdir())])
        truth = np.array([load(path) for path in sorted((dataset / name / "groundtruth").iterdir())])
        assert set(np.unique(said)) <= {0, 255}
        assert [row[count] for count in ("tn", "fp", "fn", "tp")] == np.bincount(
            (2 * (truth > 0) + (said > 0)).ravel(), minlength=4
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
