import subprocess
import sys

import numpy as np
import pytest

from graphmod import GraphmodError, Instance
from graphmod.segment.mask_rcnn import is_kept
from tests.conftest import needs
from tests.helpers import ROOT
from tests.segment.helpers import nodes


def test_the_authors_filters():
    cases = [((3, 14), "car"), ((2, 99), "car"), ((6, 6), "car"), ((30, 30), "bench")]
    kept = [is_kept(Instance.from_mask(np.ones(shape), 1, name), (240, 320)) for shape, name in cases]
    assert kept == [True, False, False, False]


def test_without_detectron2_the_error_says_how_to_get_it(videos, monkeypatch):
    monkeypatch.setitem(sys.modules, "detectron2", None)
    with pytest.raises(GraphmodError, match="make detectron2"):
        nodes(videos, preset="paper")


def test_detectron2_in_its_own_environment():
    python = ROOT / ".venv-detectron2/bin/python"
    needs(python.exists(), "run `make detectron2`")
    done = subprocess.run(
        [python, "-m", "pytest", "-q", "tests/segment/detectron2_suite.py"], cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
