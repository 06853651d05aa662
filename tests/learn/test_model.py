import pickle

import numpy as np
import pytest
import safetensors.numpy

import graphmod
from graphmod import GraphmodError
from graphmod.features.columns import VECTOR_COLUMNS
from graphmod.graph.relations import RELATIONS
from graphmod.learn.model import Model, load_model, shipped_model
from tests.helpers import ROOT, random_graph, walker


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 99}, "format version 99"),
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
                load_model(tmp_path / "model").scores(
                    np.zeros((1, len(load_model(shipped_model("fast")).card.columns)))
                )
            ).all()
        except GraphmodError:
            refused += 1
    assert refused > 100


def test_a_version_1_model_gives_the_scores_that_it_gave():
    path = ROOT / "tests/released/1/model.safetensors"
    old, model = safetensors.numpy.load_file(path), load_model(path)
    scaled = np.random.default_rng(0).normal(size=(9, len(old["mean"])))
    logits = np.maximum(scaled @ old["hidden"] + old["hidden_bias"], 0) @ old["output"] + old["output_bias"]
    np.testing.assert_allclose(model.scores(scaled, [random_graph(9)] * len(RELATIONS)), np.tanh(logits / 2), atol=1e-6)
    assert set(model.card.columns) < set(VECTOR_COLUMNS)


def test_the_gcn_equals_its_dense_formula():
    model, relations = load_model(shipped_model("fast")), [random_graph(30, seed) / 6 for seed in range(len(RELATIONS))]
    weights, scaled = model.arrays, np.random.default_rng(0).normal(size=(30, len(model.card.columns)))
    hidden = np.maximum(scaled @ weights["hidden"] + weights["hidden_bias"], 0)
    for kernels, bias in zip(weights["convolution"], weights["convolution_bias"], strict=True):
        adjacency = np.stack([np.eye(30), *(matrix.toarray() for matrix in relations)])
        hidden = hidden + np.maximum(np.einsum("rij,jh,rhk->ik", adjacency, hidden, kernels) + bias, 0)
    expected = np.tanh((hidden @ weights["output"] + weights["output_bias"]) / 2)
    np.testing.assert_allclose(model.scores(scaled, relations), expected, atol=1e-5)
    assert not np.allclose(model.scores(scaled), expected, atol=0.01)


def test_the_shipped_weights_are_small_and_never_saw_a_validation_video(shared):
    assert sum(path.stat().st_size for path in shipped_model("fast").parent.iterdir()) < 15e6
    for preset in ("fast", "accurate"):
        trained_on = set(load_model(shipped_model(preset)).card.trained_on)
        assert "davis/bear" in trained_on
        assert trained_on.isdisjoint((shared / "validation.txt").read_text().split())
