import shutil

import numpy as np

import graphmod
from graphmod.experiment import report_tables as report
from graphmod.learn.model import load_model
from tests.helpers import SCENES, contents, load, save, table

ONCE = {"ray": "off", "learners": "inductive", "densities": 0.5, "repetitions": 1}


def test_a_fit_that_does_harm_is_discarded_and_the_masks_are_detects(dataset, finished, tmp_path, monkeypatch):
    def ruined(examples, start, *_):
        return type(start)(start.card, start.arrays | {"output_bias": np.float32([-99])})

    monkeypatch.setattr("graphmod.experiment.inductive.fit_model", ruined)
    work = shutil.copytree(finished.masks.parent, tmp_path / "work")
    assert {row["epochs"] for row in table(graphmod.sweep(work, **ONCE).results)} == {0}
    graphmod.detect(dataset, tmp_path / "out", ray="off")
    assert contents(work, "masks") == contents(tmp_path / "out", "masks")


def test_labels_can_teach_what_the_shipped_model_does_not_know(own_dataset, tmp_path):
    """Here the truth calls everything static. `train` does the same fitting, with all the labels."""
    for path in own_dataset.glob("*/*/groundtruth/*.png"):
        save(path, 0 * load(path))
    (splits := tmp_path / "splits.json").write_text('{"1": ["still/a"]}')
    firm = {"inductive": {"steps": 40, "learning_rate": 0.02}}
    (row,) = table(graphmod.run(own_dataset, tmp_path / "work", splits=splits, **firm, **ONCE).results)
    assert (row["epochs"], row["fp"]) == (40, 0)
    model = graphmod.train(tmp_path / "work", tmp_path / "model")
    assert load_model(model).card.trained_on == sorted(SCENES)
    found = (graphmod.detect(own_dataset / "still/a", model=one, ray="off") for one in (None, model))
    assert [any(frame.objects for frame in result) for result in found] == [True, False]


def test_a_video_that_trained_the_shipped_weights_is_known_under_any_name(shared, tmp_path):
    for name, own in (("birds", "renamed"), ("ocean", "ocean")):
        shutil.copytree(shared / "ucsd/JPEGS" / name, tmp_path / "data/JPEGS" / own)
        (tmp_path / "data/GT_matlab").mkdir(exist_ok=True)
        shutil.copy(shared / f"ucsd/GT_matlab/{name}_GT.mat", tmp_path / f"data/GT_matlab/{own}_GT.mat")
    result = graphmod.run(tmp_path / "data", tmp_path / "work", **ONCE | {"learners": "spline"})
    assert {row["video"]: row["seen"] for row in table(result.results)} == {"JPEGS/renamed": True, "JPEGS/ocean": False}
    assert result.metrics["overall"]["f_measure"] == result.metrics["videos"]["JPEGS/ocean"]["f_measure"]
    assert "/renamed,seen," in result.report.with_name("videos.csv").read_text()
    assert all(report.SEEN in result.report.with_name(f"{name}.csv").read_text() for name in ("categories", "runs"))
