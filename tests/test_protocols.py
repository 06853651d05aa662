import json

import numpy as np
import pytest

import graphmod
from graphmod import GraphmodError
from graphmod.config import resolve
from graphmod.experiment.cdnet import FOLD_OF
from graphmod.experiment.protocols import Solve
from graphmod.experiment.sampling import Sampler
from graphmod.experiment.splits import Split, read_splits
from tests.helpers import command, save

VIDEOS = ["baseline/highway", "baseline/office", "shadow/busStation"]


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


def test_dry_run_counts_the_papers_solves(miniature):
    for arguments, last in (
        (["--protocol", "graphmod-net", "--splits", miniature / "18.json"], "216 solves (216 gcn) in 18 splits"),
        (["--protocol", "graphbgs"], "2120 solves (2120 spline) in 53 splits"),
        (["--protocol", "ucsd", miniature / "ucsd"], "20 solves (20 gcn) in 1 splits"),
    ):
        assert command("run", miniature / "cdnet", "--dry-run", *arguments).stdout.splitlines()[-1] == last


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


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '\ufeff{"1": ["baseline/highway", "thermal/park"]}'),
        ("a.json", '{"test": {"1": ["HIGHWAY"]}}'),
        ("a.yaml", "- Test: ['baseline\\highway']\r\n  train: [office, busStation]"),
        ("a.csv", "\ufeffMy splits\r\n\r\nSplit;Video;Role\r\n1; highway ;Test\r\n;;\r\n"),
        ("a.tsv", "video\tsplit\nhighway\t1\n"),
    ],
)
def test_split_files_as_people_write_them(tmp_path, name, text):
    (tmp_path / name).write_text(text, newline="")
    assert read_splits(tmp_path / name, VIDEOS, VIDEOS) == [Split("1", (VIDEOS[0],), tuple(VIDEOS[1:]))]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"1": ["hihgway"]}', "no video named 'hihgway'"),
        ('{"1": {"test": ["highway"], "train": ["highway"]}}', "both trains and tests"),
        ('{"1": {"tset": ["highway"]}}', "needs `test`"),
        ('{"1": ', "cannot read the splits"),
    ],
)
def test_bad_split_files(tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(GraphmodError, match=cause):
        read_splits(tmp_path / "a.json", VIDEOS, VIDEOS)


@pytest.mark.parametrize("sampling", ["node", "frame"])
def test_labels_come_only_from_training_videos(sampling):
    labels, frames = np.tile(np.int8([1, -1, -1, 0]), 750), np.arange(3000) // 4
    spans = {name: slice(1000 * at, 1000 * at + 1000) for at, name in enumerate("abc")}
    sampler, split = Sampler(labels, frames, spans, resolve({"sampling": sampling})), Split("1", ("b",), ("a", "c"))
    validation = sampler.validation(split)
    first, second = (sampler.training(Solve(split, "gcn", 0.1, repetition), validation) for repetition in (1, 2))
    assert np.count_nonzero(validation) == 30
    assert not (first[spans["b"]].any() or validation[spans["b"]].any() or (first * validation).any())
    assert (first != second).any()
    assert np.count_nonzero(first) == 300 if sampling == "node" else len(set(frames[first != 0])) == 50
    assert set(sampler.training(Solve(split, "gcn", 1e-6, 1), validation)) == {-1, 0, 1}
