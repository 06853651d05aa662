import pytest

import graphmod
from graphmod import GraphmodError
from graphmod.learn.model import load_model
from tests.helpers import SCENES, f_measure, walker


def test_a_trained_model_serves_a_new_video(finished, tmp_path):
    path = graphmod.train(finished.masks.parent, tmp_path / "mine.model")
    assert load_model(path).card.trained_on == sorted(SCENES)
    frames, truth = walker()
    assert f_measure([frame.mask for frame in graphmod.detect(frames, model=path)], truth) > 0.7
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(GraphmodError, match="exists and is not a graphmod model"):
        graphmod.train(finished.masks.parent, tmp_path / "notes.txt")


def test_a_trainable_never_starts_ray_with_rays_own_defaults(finished, monkeypatch):
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.setattr("ray.put", lambda *_: pytest.fail("this would start Ray"))
    with pytest.raises(GraphmodError, match="needs a running Ray"):
        graphmod.trainable(finished.masks.parent)
