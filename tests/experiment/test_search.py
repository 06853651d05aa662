import shutil
from functools import partial

import optuna
import pytest

import graphmod
from graphmod import GraphmodError
from graphmod.experiment.search import Objective
from graphmod.experiment.space import search_space, suggest
from graphmod.store.workspace import Workspace
from tests.helpers import QUICK, load, save

TRIAL = {"learners": "spline", "graph.k": 8}


def test_a_search_never_sees_a_splits_test_videos(own_dataset, tmp_path):
    (tmp_path / "splits.json").write_text('{"1": ["still/a"]}')

    def scores():
        graphmod.build_nodes(own_dataset, tmp_path / "work", ray="off", splits=tmp_path / "splits.json", **QUICK)
        objective = Objective.of(Workspace(tmp_path / "work"))
        return [list(objective(name, TRIAL)) for name in objective.splits]

    before = scores()
    for path in (own_dataset / "still/a/groundtruth").iterdir():
        save(path, 255 - load(path))
    after = scores()
    assert before[0] == after[0] and before[1] != after[1]


def test_a_trial_may_change_the_features_and_may_not_mistype(finished, tmp_path):
    score = partial(Objective.of(Workspace(shutil.copytree(finished.masks.parent, tmp_path / "work"))), "1")
    assert list(score(TRIAL | {"features": "paper"})) != list(score(TRIAL))
    for trial, cause in (({"gcn.wdith": 3}, "no such setting"), ({"repetitions": 2}, "has no effect on a trial")):
        with pytest.raises(GraphmodError, match=cause):
            score(trial)


def test_a_space_file_gives_each_learner_only_its_own_settings(tmp_path):
    (path := tmp_path / "space.yaml").write_text(
        "\ufeffGCN:\n  width: {low: 8, high: 64, log: true}\n  weight_decay: [1e-4]\n"
        "spline.epsilon: {low: 0, high: 2}\n"
    )
    study, drawn = optuna.create_study(sampler=optuna.samplers.RandomSampler(0)), {}
    for trial in (study.ask() for _ in range(8)):
        suggest(search_space(path, ["gcn", "spline"]), trial)
        drawn[trial.params["learners"]] = {name: type(value) for name, value in trial.params.items()}
    assert drawn == {
        "gcn": {"learners": str, "gcn.width": int, "gcn.weight_decay": float},
        "spline": {"learners": str, "spline.epsilon": float},
    }


@pytest.mark.parametrize(
    ("space", "cause"),
    [
        ({"graph.kk": [5]}, "no such setting"),
        ({"graph.k": [0]}, "graph.k = 0"),
        ({"graph.k": {"min": 1, "max": 3}}, "a range has `low`"),
        ({"spline.epsilon": {"low": 0, "high": 1, "log": True}}, "above 0"),
        ({"features": ["paper"]}, "cannot differ between splits"),
        ({"graph.k": []}, "no choices"),
    ],
)
def test_a_bad_space_is_refused(space, cause):
    with pytest.raises(GraphmodError, match=cause):
        search_space(space, ["spline"])
