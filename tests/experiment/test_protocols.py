import json

import numpy as np
import pytest

import graphmod
from graphmod import GraphmodError
from graphmod.cli.main import app
from graphmod.experiment.cdnet import FOLD_OF
from tests.helpers import save


@pytest.fixture(scope="module")
def miniature(tmp_path_factory):
    root, pixel = tmp_path_factory.mktemp("mini"), np.zeros((2, 2), np.uint8)
    for name in FOLD_OF:
        save(root / "cdnet" / name / "input/in000001.jpg", pixel)
        save(root / "cdnet" / name / "groundtruth/gt000001.png", pixel)
    for number in (1, 2):
        save(root / f"ucsd/JPEGS/birds/frame_{number}.jpg", pixel)
    (root / "ucsd/GT_matlab").mkdir()
    (root / "ucsd/GT_matlab/birds_GT.mat").touch()
    (root / "18.json").write_text(json.dumps({str(at): list(FOLD_OF)[at::18] for at in range(18)}))
    return root


def test_dry_run_counts_the_papers_solves(miniature, capsys):
    for arguments, last in (
        (["--protocol", "graphmod-net", "--splits", miniature / "18.json"], "216 solves (216 gcn) in 18 splits"),
        (["--protocol", "graphbgs"], "2120 solves (2120 spline) in 53 splits"),
        (["--protocol", "ucsd", miniature / "ucsd"], "20 solves (20 gcn) in 1 splits"),
    ):
        app(["run", *map(str, (miniature / "cdnet", "--dry-run", *arguments))], standalone_mode=False)
        assert capsys.readouterr().out.splitlines()[-1] == last


def test_default_folds_are_the_published_ones(miniature, shared):
    published = json.loads((shared.parent / "reference/splits.json").read_text())["bsuv_net_2_folds"]["test"]
    solves = graphmod.plan(miniature / "cdnet", protocol="graphmod-net")
    assert {solve.split.name: list(solve.split.test) for solve in solves} == {
        k: sorted(v) for k, v in published.items()
    }


def test_ucsd_trains_on_four_categories(miniature):
    split = graphmod.plan([miniature / "cdnet", miniature / "ucsd"], protocol="ucsd")[0].split
    assert {name.split("/")[0] for name in split.train} == {"baseline", "dynamicBackground", "shadow", "PTZ"}
    with pytest.raises(GraphmodError, match="none of the datasets is UCSD"):
        graphmod.plan(miniature / "cdnet", protocol="ucsd")
