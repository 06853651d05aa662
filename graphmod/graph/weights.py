"""From neighbour lists to a weighted, undirected graph."""

import numpy as np
import scipy.sparse as sp


def gaussian_graph(indices: np.ndarray, distances: np.ndarray, sigma: float | None = None) -> sp.csr_array:
    """Join each node to its neighbours with weight exp(-d^2 / sigma^2), in both directions.

    `indices` and `distances` are (nodes, k). The result is (nodes, nodes), symmetric, with an empty diagonal.
    By default, as in the authors' code, sigma is the mean of the nodes x (k + 1) distances that include each
    node's zero distance to itself. If all are zero, every weight is 1.
    """
    nodes, k = indices.shape
    sigma = sigma or distances.sum(dtype=np.float64) / max(1, nodes * (k + 1))
    weights = np.exp(-np.square(distances / np.float32(sigma or 1)))
    weights[weights < 1e-30] = 0  # Products of such weights are denormal, which slows every solver to a crawl.
    return undirected(indices, weights)


def undirected(indices: np.ndarray, weights: np.ndarray) -> sp.csr_array:
    """From (nodes, k) neighbours and weights, a symmetric matrix. An edge that both ends list has the larger weight."""
    nodes, k = indices.shape
    starts = np.arange(nodes + 1, dtype=np.int32 if 2 * nodes * k < 2**31 else np.int64) * k
    directed = sp.csr_array((weights.ravel(), indices.flatten(), starts), (nodes, nodes))
    directed.sum_duplicates()
    return directed.maximum(directed.T)
