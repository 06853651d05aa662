import csv
import shutil

import pandas as pd
import pytest

import graphmod
from graphmod.experiment import report_tables as report
from graphmod.experiment.cdnet import FOLD_OF
from tests.helpers import QUICK, table

MARKUP, FORMULA = "<img src=x onerror=alert(1)>$_{x}$", "=1+1"


def test_the_report_in_a_browser_with_hostile_names(own_dataset, tmp_path, browser):
    shutil.move(own_dataset / "still", own_dataset / MARKUP)
    shutil.move(own_dataset / "rough/c", own_dataset / FORMULA)
    result = graphmod.run(own_dataset, tmp_path / "work", ray="off", baselines="mog2,knn", **QUICK)
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(result.report.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [result.report.as_uri()]
    assert page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth > 100)") == [True] * 9
    assert page.locator(".card b").first.inner_text() == f"{result.metrics['overall']['f_measure']:.3f}"
    assert page.locator("#videos td:first-child").all_inner_texts() == sorted(result.metrics["videos"])
    worst = min(result.metrics["videos"], key=lambda name: result.metrics["videos"][name]["f_measure"])
    assert page.locator("figcaption").first.inner_text().startswith(worst)

    rows = {row["Video"]: row for row in csv.DictReader(result.report.with_name("videos.csv").read_text().splitlines())}
    row = rows[f"'{FORMULA}"]
    assert float(row[report.BEST]) == pytest.approx(
        max(r["f_measure"] for r in table(result.results) if r["video"] == FORMULA), abs=1e-6
    )
    assert 0 < float(row["MOG2"]) < 1 and 0 < float(row["KNN"]) < 1
    assert float(row[report.CHOSEN]) <= float(row[report.CEILING])
    assert r"\textgreater{}\$\_\{x\}\$" in result.report.with_name("categories.tex").read_text()

    found = graphmod.detect(own_dataset, tmp_path / "out", outputs=["summary"])
    page.goto((found.folder / "videos" / MARKUP / "a/summary.html").as_uri())
    assert page.locator("h1").inner_text() == f"{MARKUP}/a"
    assert f"\n'{FORMULA}," in (found.folder / "events.csv").read_text()


def test_the_nine_category_mean_leaves_out_night_turbulence_and_ucsds_namesakes():
    rows = [
        {"video": name, "category": name.split("/")[0], "split": "1", "learner": "gcn", "density": 0.1}
        | {
            "repetition": repetition,
            "seen": False,
            "chosen": repetition == 1,
            "f_measure": 0.0 if name[:4] in ("nigh", "turb") else 0.4 * repetition,
        }
        for name in FOLD_OF
        for repetition in (1, 2)
    ]
    rows += [
        row | {"video": name, "category": "ucsd", "f_measure": 1.0} for row in rows[:2] for name in ("boats", "traffic")
    ]
    nine = (
        report.result_tables(pd.DataFrame(rows), {})["categories"].set_index("Category").loc["Papers' nine categories"]
    )
    columns = [report.CHOSEN, report.MEAN, report.SPREAD, report.BEST, *report.PUBLISHED[:2]]
    assert nine[columns].tolist() == pytest.approx([0.4, 0.6, 0.2828, 0.8, 0.7593, 0.7366], abs=1e-4)


@pytest.mark.parametrize("seen", ["", "a", "ab", "abc"])
def test_seen_videos_are_marked_and_count_in_no_mean(seen):
    common = {"split": "1", "learner": "gcn", "density": 0.1, "repetition": 1, "chosen": True}
    videos = (("a", "x", 0.2), ("b", "x", 0.4), ("c", "y", 0.9))
    rows = [
        common | {"video": name, "category": kind, "f_measure": f, "seen": name in seen} for name, kind, f in videos
    ]
    tables = report.result_tables(pd.DataFrame(rows), {})
    overall = tables["categories"].set_index("Category").loc[report.OVERALL]
    assert overall.get(report.CHOSEN) == pytest.approx({"": 0.6, "a": 0.65, "ab": 0.9, "abc": None}[seen])
    assert overall.get(report.SEEN, 0) == list(tables["videos"].get("Seen", [])).count("seen") == len(seen)
    if seen != "abc":
        assert tables["densities"][report.MEAN][0] == pytest.approx(overall[report.CHOSEN])


def test_every_protocol_runs_on_real_videos_with_both_learners(shared, tmp_path):
    """On the first frames with truth, to keep it quick."""
    for video in (shared / "cdnet").glob("*/*"):
        first = int((video / "temporalROI.txt").read_text().split()[0]) + 140
        for name in (
            f"{part}{n:06}.{kind}"
            for n in range(first, first + 20)
            for part, kind in (("input/in", "jpg"), ("groundtruth/gt", "png"))
        ):
            (link := tmp_path / video.relative_to(shared) / name).parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(video / name)
    datasets, settings = (
        [tmp_path / "cdnet", shared / "ucsd"],
        {"learners": "gcn,spline", "repetitions": 1, "densities": 0.1},
    )
    for protocol, tested, vertices in (("graphmod-net", 14, 14), ("graphbgs", 14, 14), ("ucsd", 8, 13)):
        result = graphmod.run(
            datasets, tmp_path / "work", ray="off", protocol=protocol, features="paper", gcn={"epochs": 20}, **settings
        )
        assert (len(result.metrics["videos"]), len(table(result.results))) == (tested, 2 * tested)
        assert {row["video"] for row in table(tmp_path / "work/graph/vertices.parquet")} >= set(
            result.metrics["videos"]
        )
        assert len(graphmod.status(tmp_path / "work")["videos"]) == vertices
    assert "GraphBGS (published)" in result.report.read_text()
