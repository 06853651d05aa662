import numpy as np
import pytest

from graphmod import nearest_neighbors
from graphmod.features.columns import STORED_COLUMNS, VECTOR_COLUMNS
from graphmod.graph.build import TrackedNodes
from graphmod.graph.weights import gaussian_graph
from graphmod.store.nodes import Nodes
from graphmod.track.tracker import follow
from tests.graph.test_knn import clustered


def test_weights_follow_the_paper():
    points = clustered(40)
    indices, distances = nearest_neighbors(points, 5)
    sigma, expected = distances.sum() / (40 * 6), np.zeros((40, 40))
    for node, others in enumerate(indices):
        expected[node, others] = expected[others, node] = np.exp(-((distances[node] / sigma) ** 2))
    np.testing.assert_allclose(gaussian_graph(indices, distances).toarray(), expected, atol=1e-6)


def test_tracks_bridge_gaps_and_remember_travel():
    rows = []
    for frame in range(1, 41):
        pan = 3 * frame
        rows.append((frame, (pan, 50, pan + 20, 70), (3, 0, 0, 0)))  # Parked, while the camera pans.
        if frame != 7:  # Walks for ten frames, is missed once, then stands.
            left = pan + 4 * min(frame, 10)
            rows.append((frame, (left, 0, left + 20, 20), (3, 0, 4 * (frame < 10), 0)))
    frames, boxes, steps = map(np.array, zip(*rows, strict=True))
    features = np.zeros((len(rows), len(STORED_COLUMNS)), np.float32)
    nodes = Nodes(frames, boxes, steps.astype(np.float32), features, frames / 25, (90, 200))
    video = TrackedNodes.of(nodes, follow(nodes))
    np.testing.assert_array_equal(video.tracks, boxes[:, 1] == 0)
    parked, stopped = np.exp(video.vectors[-2:, VECTOR_COLUMNS.index("track_travel")]) - 0.05
    assert (parked, stopped) == pytest.approx((0, 36 / 20), abs=1e-4)
    assert video.edges(1, 0).nnz == 2 * (len(rows) - 2)
