"""30 nearest neighbours, beside pynndescent (already compiled) and faiss."""

from functools import partial

import faiss
import numpy as np
from pynndescent import NNDescent

import graphmod
from benchmarks.common import Options, Row, agree, finish, table, timed
from benchmarks.inputs import inputs

K = 30


def descend(vectors: np.ndarray) -> np.ndarray:
    return NNDescent(vectors, n_neighbors=K + 1).neighbor_graph[0]


def _inverted_file(vectors: np.ndarray) -> np.ndarray:
    index = faiss.index_factory(vectors.shape[1], f"IVF{max(1, len(vectors) // 256)},Flat")
    index.train(vectors[:: max(1, len(vectors) // 40_000)])
    index.add(vectors)
    faiss.extract_index_ivf(index).nprobe = 4
    return index.search(vectors, K + 1)[1]


def recalls(vectors: np.ndarray, *answers: np.ndarray | list[np.ndarray]) -> list[float]:
    """On 500 rows: the share of each answer's K nearest that are as near as the true Kth, so that ties are fair."""
    asked = np.random.default_rng(5).choice(len(vectors), 500, replace=False)
    shortlists, shares = faiss.knn(vectors[asked], vectors, 8 * K)[1], []

    def apart(row: int, others: np.ndarray) -> np.ndarray:
        others = np.setdiff1d(others, [row, -1])
        return np.sort(np.linalg.norm(vectors[others].astype(float) - vectors[row], axis=1))[:K]

    for row, shortlist in zip(asked, shortlists, strict=True):
        bound = apart(row, shortlist)[-1] * (1 + 1e-5)
        shares.append([np.count_nonzero(apart(row, found[row]) <= bound) / K for found in answers])
    return np.mean(shares, 0).tolist()


def run(options: Options) -> None:
    rows: list[Row] = []
    for given in inputs(options):
        warm = given.vectors[:: max(1, len(given.vectors) // 12_000)].copy()
        descend(warm), graphmod.nearest_neighbors(warm, K)
        ours, seconds = timed(partial(graphmod.nearest_neighbors, given.vectors, K))
        peer, peer_seconds = timed(partial(descend, given.vectors))
        other, other_seconds = timed(partial(_inverted_file, given.vectors))
        recall, peer_recall, other_recall = recalls(given.vectors, ours[0], peer, other)
        rows.append(
            {"input": given.name, "seconds": seconds, "recall": recall, "pynndescent s": peer_seconds}
            | {"its recall": peer_recall, "faiss s": other_seconds, "faiss recall": other_recall}
            | {"ratio": peer_seconds / seconds}
        )
    table(f"{K} neighbours among {options.nodes:,} x 853", rows)
    agree(all(row["recall"] >= max(0.95, row["its recall"]) for row in rows), "recall is below .95 or pynndescent's")
    finish("knn", min(row["ratio"] for row in rows), rows=rows)
