import numpy as np
import pytest
from scipy.spatial.distance import cdist

from graphmod.graph import crossing
from graphmod.graph.crossing import crossing_graph

SPANS = [slice(0, 40), slice(40, 40), slice(40, 43), slice(43, 100)]
VIDEO = np.repeat([0, 2, 3], [40, 3, 57])


@pytest.mark.parametrize("columns", [5, 300])
def test_each_node_is_joined_to_its_nearest_in_other_videos(columns):
    rng = np.random.default_rng(0)
    points = ((rng.normal(size=(100, 5)) + 3 * VIDEO[:, None]) @ rng.normal(size=(5, columns))).astype(np.float32)
    distances, expected = np.where(VIDEO[:, None] == VIDEO, np.inf, cdist(points, points)), np.zeros((100, 100))
    for node, row in enumerate(distances):
        near = np.argsort(row)[:4]
        expected[node, near] = np.exp(-((row[near] / row[near].mean()) ** 2))
    np.testing.assert_allclose(crossing_graph(points, SPANS, 4).toarray(), np.maximum(expected, expected.T), atol=1e-3)


def test_few_landmarks_still_reach_every_node_and_one_video_has_no_such_edges(monkeypatch):
    monkeypatch.setattr(crossing, "_LANDMARKS", 6)
    points = np.zeros((100, 2), np.float32)
    weights = crossing_graph(points, SPANS, 10).toarray()
    assert (weights.sum(1) >= 4).all() and not weights[VIDEO[:, None] == VIDEO].any()
    assert crossing_graph(points, [slice(0, 100)], 10).nnz == 0
