from dataclasses import replace

import numpy as np

from graphmod.features.columns import STORED_COLUMNS, VECTOR_COLUMNS
from graphmod.graph.build import TrackedNodes
from graphmod.learn.classify import VideoGraph
from graphmod.learn.fitting import AFRESH, Example, fit_model, untrained_model
from graphmod.learn.model import Card, Model
from graphmod.track.tracker import follow
from tests.track.helpers import nodes_of


def example(seed):
    """Five tracks. The only column that tells those that move is so noisy that one node says little."""
    rng, nodes = np.random.default_rng(seed), nodes_of([(at, 70 * lane, 0) for at in range(1, 61) for lane in range(5)])
    tracks = follow(nodes)
    moving = rng.permutation([True, True, False, False, seed % 2 == 0])[tracks]
    nodes.features[:, STORED_COLUMNS.index("hue")] = moving + rng.normal(0, 1, len(tracks))
    return Example(TrackedNodes.of(nodes, tracks), 400 * np.c_[moving, ~moving])


def test_edges_let_the_network_pool_what_single_nodes_cannot_tell():
    examples, unseen = [example(seed) for seed in range(8)], example(99)
    card = Card(settings={}, columns=[name for name in VECTOR_COLUMNS if "hue" in name], trained_on=[], nodes=0)
    start, effort = untrained_model(card, examples), replace(AFRESH, steps=80)
    with_edges, without = (
        np.mean(
            (VideoGraph(unseen.graph, fit_model(examples, start, 0, effort, edges)).scores() > 0)
            == (unseen.pixels[:, 0] > 0)
        )
        for edges in (True, False)
    )
    assert with_edges > 0.9 > 0.8 > without


def test_a_fit_that_leaves_the_model_less_sure_does_not_blank_whole_videos():
    examples, unseen = [example(seed) for seed in range(8)], example(99)
    card = Card(settings={}, columns=[name for name in VECTOR_COLUMNS if "hue" in name], trained_on=[], nodes=0)
    sure = fit_model(examples, untrained_model(card, examples), 0, replace(AFRESH, steps=80))
    sure = Model(card.model_copy(update={"least_peak": 0.8}), sure.arrays)
    loose = [Example(one.graph, one.pixels + np.array([0, 100])) for one in examples]  # Outlines that hold background.
    fitted = fit_model(loose, sure, 0, replace(AFRESH, steps=80))

    def found(model):
        return np.mean(VideoGraph(unseen.graph, model).scores()[unseen.pixels[:, 0] > 0] > 0)

    assert found(Model(sure.card, fitted.arrays)) == 0
    assert found(fitted) > 0.8
