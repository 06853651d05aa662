import pytest

from graphmod.detection.models import choose_model


@pytest.mark.parametrize(("preset", "segmenter"), [(None, "sam"), ("fast", "sam"), ("accurate", "motion")])
def test_a_segmenter_is_scored_by_the_classifier_that_was_fitted_to_it(preset, segmenter):
    model, _ = choose_model(preset, None, {"segmenter": segmenter})
    assert model.card.settings["segmenter"] == segmenter
