import pickle

import numpy as np
import pytest
import safetensors.numpy

import graphmod
from graphmod import GraphmodError
from graphmod.learn.model import Model, load_model, shipped_model
from tests.helpers import SCENES, f_measure, walker


def test_a_trained_model_serves_a_new_video(finished, tmp_path):
    path = graphmod.train(finished.masks.parent, tmp_path / "mine.model")
    assert load_model(path).card.trained_on == sorted(SCENES)
    frames, truth = walker()
    assert f_measure([frame.mask for frame in graphmod.detect(frames, model=path)], truth) > 0.7
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(GraphmodError, match="exists and is not a graphmod model"):
        graphmod.train(finished.masks.parent, tmp_path / "notes.txt")


def test_scores_on_unseen_videos_refuse_a_proposer_that_saw_real_ones(dataset, tmp_path):
    with pytest.raises(GraphmodError, match="setting proposer"):
        graphmod.run(dataset, tmp_path, proposer="tuned")
    graphmod.build_nodes(dataset, tmp_path, ray="off", proposer="tuned")
    with pytest.raises(GraphmodError, match="setting proposer"):
        graphmod.sweep(tmp_path, ray="off")
    with pytest.raises(GraphmodError, match="setting proposer"):
        graphmod.trainable(tmp_path)


def test_a_trainable_never_starts_ray_with_rays_own_defaults(finished, monkeypatch):
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.setattr("ray.put", lambda *_: pytest.fail("this would start Ray"))
    with pytest.raises(GraphmodError, match="needs a running Ray"):
        graphmod.trainable(finished.masks.parent)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "format version 2"),
        ({"settings": {"segmenter": "os:system"}}, "pass it as --segmenter"),
        ({"columns": ["a"]}, "damaged"),
    ],
)
def test_unfit_models_are_refused(tmp_path, change, cause):
    model = load_model(shipped_model("fast"))
    Model(model.card.model_copy(update=change), model.arrays).save(tmp_path / "model")
    with pytest.raises(GraphmodError, match=cause):
        graphmod.detect(walker()[0], model=tmp_path / "model")


def test_damaged_model_files_give_a_clear_error_or_a_whole_model(tmp_path):
    whole, rng, refused = shipped_model("fast").read_bytes(), np.random.default_rng(0), 0
    for data in (b"", pickle.dumps({}), safetensors.numpy.save({"a": np.ones(2)}), whole[:-9]):
        (tmp_path / "model").write_bytes(data)
        with pytest.raises(GraphmodError, match="model"):
            load_model(tmp_path / "model")
    for _ in range(200):
        data = bytearray(whole)
        data[rng.integers(int.from_bytes(whole[:8], "little"))] = rng.integers(256)
        (tmp_path / "model").write_bytes(data)
        try:
            assert np.isfinite(
                load_model(tmp_path / "model").prior(np.zeros((1, len(load_model(shipped_model("fast")).card.columns))))
            ).all()
        except GraphmodError:
            refused += 1
    assert refused > 100
