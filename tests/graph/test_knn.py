import numpy as np
import pytest
from scipy.spatial.distance import cdist

from graphmod import nearest_neighbors
from graphmod.graph.knn import cells, kmeans, nearest, neighbors
from graphmod.graph.weights import gaussian_graph
from graphmod.runner import InProcess
from graphmod.store import spilled


def true_distances(points, k):
    apart = cdist(points, points)
    np.fill_diagonal(apart, np.inf)
    return np.sort(apart, 1)[:, :k]


def check(points, indices, distances):
    """No self, no repeats, sorted, and the distances are those of the indices."""
    assert (indices != np.arange(len(points))[:, None]).all()
    assert (np.diff(np.sort(indices, 1)) > 0).all()
    assert (np.diff(distances) >= 0).all()
    np.testing.assert_allclose(
        distances, np.linalg.norm(points[indices] - points[:, None], axis=2), rtol=2e-3, atol=1e-5
    )


def clustered(rows, seed=0):
    rng = np.random.default_rng(seed)
    return (
        rng.normal(size=(40, 60))[rng.integers(40, size=rows)]
        + rng.normal(size=(rows, 6)) @ rng.normal(0, 0.2, (6, 60))
    ).astype(np.float32)


@pytest.mark.parametrize(
    "points",
    [
        clustered(300),
        np.repeat(clustered(12), np.arange(1, 13) ** 2, axis=0),
        np.ones((50, 3)),
        1e6 + np.random.default_rng(0).normal(0, 0.01, (80, 4)),
        np.arange(10).reshape(5, 2),
        np.random.default_rng(0).normal(0, 1e22, (80, 4)),
    ],
    ids=["clusters", "duplicates", "all-equal", "far-from-origin", "fewer-than-k", "huge"],
)
def test_small_tables_are_exact(points):
    indices, distances = nearest_neighbors(points, 30)
    check(points, indices, distances)
    np.testing.assert_allclose(distances, true_distances(points, min(30, len(points) - 1)), rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("rows", [0, 1])
def test_no_neighbours_to_be_had(rows):
    indices, distances = nearest_neighbors(np.ones((rows, 3)), 30)
    assert indices.shape == (rows, 0)
    assert gaussian_graph(indices, distances).shape == (rows, rows)


def test_bad_features_are_refused():
    with pytest.raises(ValueError, match="NaN"):
        nearest_neighbors([[0, 1], [np.nan, 2]], 1)
    with pytest.raises(ValueError, match="1e15"):
        nearest_neighbors(1e16 * clustered(9000), 1)
    with pytest.raises(ValueError, match=r"\(3,\)"):
        nearest_neighbors([1, 2, 3], 1)


@pytest.mark.parametrize(
    ("engine", "points"),
    [
        ("cells", np.vstack([clustered(4000), np.zeros((500, 60), np.float32)])),
        ("cells", np.random.default_rng(0).normal(size=(4000, 80)).astype(np.float32)),
        ("pynndescent", clustered(2000)),
    ],
    ids=["clusters", "no-structure", "pynndescent"],
)
def test_approximate_search_has_high_recall(monkeypatch, engine, points):
    monkeypatch.setattr(neighbors, "EXACT_ROWS", 100)
    monkeypatch.setattr(cells, "_CELL_ROWS", 40)
    indices, distances = nearest_neighbors(points, 10, engine=engine)
    check(points, indices, distances)
    assert np.mean(distances <= true_distances(points, 10)[:, -1:] * 1.0001) > 0.95


def test_shards_hold_part_of_the_table_and_give_the_same_answer(monkeypatch):
    monkeypatch.setattr(neighbors, "EXACT_ROWS", 100)
    monkeypatch.setattr(cells, "_SHARD_ROWS", 800)
    points, sizes = clustered(6000), []

    class Watching(InProcess):
        clustered = True

        def map(self, job, items, gpu=False):
            for shard in items:
                sizes.append(len(shard.points))
                yield job(shard)

    np.testing.assert_array_equal(nearest_neighbors(points, 10, runner=Watching()), nearest_neighbors(points, 10))
    assert len(sizes) > 2
    assert max(sizes) < len(points)


@pytest.mark.parametrize("noise", [0.01, 1], ids=["sketched", "too-noisy-to-sketch"])
def test_a_wide_table_on_disk_gives_the_same_answer(monkeypatch, tmp_path, noise):
    monkeypatch.setattr(neighbors, "EXACT_ROWS", 100)
    monkeypatch.setattr(spilled, "HELD_BYTES", 1000)
    rng = np.random.default_rng(0)
    points = (rng.normal(size=(3000, 5)) @ rng.normal(0, 0.1, (5, 400)) + rng.normal(0, noise, (3000, 400))).astype("f")
    points[100:150] = points[0]
    assert (cells.Plan.of(points, np.arange(150, 3000), 10, 0).sketch is None) == (noise == 1)
    table = spilled.stacked(np.array_split(points, 7), points.shape, tmp_path)
    assert isinstance(table, spilled.Spilled)
    indices, distances = nearest_neighbors(table, 10)
    np.testing.assert_array_equal((indices, distances), nearest_neighbors(points, 10))
    check(points, indices, distances)
    assert np.mean(distances <= true_distances(points, 10)[:, -1:] * 1.0001) > 0.98
    assert not list(tmp_path.iterdir())


def test_neighbours_of_neighbours_make_up_for_too_few_cells(monkeypatch):
    monkeypatch.setattr(neighbors, "EXACT_ROWS", 100)
    for name, value in {"RECALL": 0.85, "_CHEAP_ASSIGNMENTS": 1, "_CELL_ROWS": 40}.items():
        monkeypatch.setattr(cells, name, value)
    points = np.random.default_rng(0).normal(size=(3000, 6)).astype(np.float32)
    bound, refined = true_distances(points, 10)[:, -1:] * 1.0001, nearest_neighbors(points, 10)
    check(points, *refined)
    monkeypatch.setattr(neighbors, "refine", lambda *_: None)
    assert np.mean(nearest_neighbors(points, 10)[1] <= bound) < 0.9 < 0.97 < np.mean(refined[1] <= bound)


def test_many_centres_are_searched_by_region(monkeypatch):
    monkeypatch.setattr(kmeans, "_COMPARED", 200)
    points, centres = np.split(np.random.default_rng(0).random((3800, 3), np.float32), [3000])
    assert np.mean(kmeans.nearest_centres(points, centres, 2)[0] == cdist(points, centres).argsort(1)[:, :2]) > 0.99


@pytest.mark.parametrize("seed", range(6))
def test_ties_and_blocks_do_not_change_the_distances(monkeypatch, seed):
    monkeypatch.setattr(nearest, "_CANDIDATES", 150)
    rng = np.random.default_rng(seed)
    points, k = rng.integers(3, size=(400, rng.integers(2, 9))).astype(np.float32), rng.integers(1, 80)
    indices, distances = nearest.nearest(points, np.arange(400), np.arange(400), k)
    check(points, indices, distances)
    np.testing.assert_allclose(distances, true_distances(points, k), atol=1e-6)
