import csv
import json
import shutil

import pytest

import graphmod
from graphmod import GraphmodError
from graphmod.config import read_settings
from graphmod.experiment import report_tables as report
from tests.helpers import contents, stamps, table

SPLINE = {"ray": "off", "learners": "spline", "densities": 0.3, "repetitions": 2}


def rows_of(path, key):
    return {row[key]: row for row in csv.DictReader(path.read_text().splitlines())}


def test_runs_are_kept_compared_and_repeated(dataset, finished, tmp_path):
    work = shutil.copytree(finished.masks.parent, tmp_path / "work")
    first = graphmod.run(dataset, work, name="k=5", graph={"k": 5}, seed=3, **SPLINE)
    before, masks = contents(work, "runs"), contents(work, "masks")
    second = graphmod.sweep(work, graph={"k": 20}, ray="off")
    assert (finished.name, first.name, second.name) == ("run-1", "k=5", "run-2")
    assert before.items() < contents(work, "runs").items()
    assert table(work / "runs/run-2/results.parquet") == table(work / "results.parquet")
    record = json.loads((work / "runs/k=5/run.json").read_text())
    assert (record["seed"], record["settings"]["gcn"]["width"], record["metrics"]) == (3, 16, first.metrics)
    assert {"graphmod", "torch", "python"} <= record["versions"].keys()

    runs = rows_of(graphmod.report(work, ray="off").with_name("runs.csv"), "Run")
    assert list(runs) == ["run-1", "k=5", "run-2"]
    assert "graph.k=5" in runs["k=5"]["Settings that differ"] and "gcn.width" not in runs["k=5"]["Settings that differ"]
    overall = rows_of(work / "report/categories.csv", "Category")[report.OVERALL]
    for column in (report.CHOSEN, report.MEAN, report.SPREAD, "J"):
        assert runs["run-2"][column] == overall[column] != ""

    for name, cause in (("k=5", "another graph.k"), ("RUN-2", "another name"), ("../x", "use up to 80")):
        with pytest.raises(GraphmodError, match=cause):
            graphmod.sweep(work, name=name, ray="off")
    again = graphmod.run(dataset, work, ray="off", **read_settings(work / "runs/k=5/settings.yaml"))
    assert (again.name, contents(work, "masks")) == ("k=5", masks)


def test_baselines_outlive_their_videos_and_no_mean_covers_only_some(own_dataset, tmp_path):
    work = tmp_path / "work"
    page = graphmod.run(own_dataset, work, baselines="mog2", **SPLINE).report
    before = rows_of(page.with_name("categories.csv"), "Category")
    shutil.move(own_dataset / "still/a", tmp_path / "a")
    graphmod.report(work, ray="off", baselines="mog2,knn")
    after = rows_of(page.with_name("categories.csv"), "Category")
    assert [row["MOG2"] for row in after.values()] == [row["MOG2"] for row in before.values()]
    assert [name for name, row in after.items() if row["KNN"]] == ["rough"]
    assert "still/a has moved" in page.read_text()
    shutil.move(tmp_path / "a", own_dataset / "still/a")
    graphmod.report(work, ray="off")
    assert all(row["KNN"] for row in rows_of(page.with_name("categories.csv"), "Category").values())


def test_a_sweep_redraws_only_the_masks_that_change(dataset, tmp_path):
    work, splits = tmp_path / "work", tmp_path / "splits.json"
    splits.write_text('{"1": ["a"]}')
    graphmod.run(dataset, work, splits=splits, **SPLINE)
    before = stamps(work / "masks")
    splits.write_text('{"1": ["a"], "2": ["c"]}')
    result = graphmod.sweep(work, ray="off")
    assert {path.parent.name for path, stamp in stamps(work / "masks").items() if before.get(path) != stamp} == {"c"}
    assert (
        graphmod.evaluate_masks(dataset / "rough/c", work / "masks/rough/c")["videos"]["c"]["tp"]
        == result.metrics["videos"]["rough/c"]["tp"]
    )
