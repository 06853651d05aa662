"""Choose what to ask about in one video."""

import numpy as np

from graphmod.learn.classify import VideoGraph

_DOUBT = 0.003
"""How likely even a sure score is to be wrong."""
_PASSED_ON = 0.5
"""How much a neighbour's risk counts beside a tracklet's own."""


def question(graph: VideoGraph, scores: np.ndarray, settled: np.ndarray) -> tuple[float, np.ndarray]:
    """The pixels that the best question should put right, in its own tracklet and in those like it, and its nodes.

    A tracklet's risk is its area times the chance that its `scores` (nodes,), from -1 to 1, are wrong. Its value adds
    the share of its neighbours' risks that an answer would reach through the graph.
    `settled` marks nodes that were answered or skipped. With nothing left to ask, there are no nodes.
    """
    if settled.all():
        return 0.0, np.empty(0, int)
    tracklets = graph.tracklets
    risk = np.bincount(tracklets.ids, tracklets.areas * ((1 - np.minimum(np.abs(scores), 1)) / 2 + _DOUBT) * ~settled)
    weights = graph.weights[: len(tracklets), : len(tracklets)]
    value = (risk + _PASSED_ON * (risk / (weights.sum(1) + graph.model.card.epsilon)) @ weights) * (risk > 0)
    value[np.bincount(tracklets.ids, settled) > np.bincount(tracklets.ids) / 2] = 0
    return float(value.max()), np.flatnonzero((tracklets.ids == value.argmax()) & (value.max() > 0))
