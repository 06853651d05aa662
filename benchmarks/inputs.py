"""Node vectors at the papers' size."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import graphmod
from benchmarks.common import Options
from graphmod.experiment.graph import load_vectors
from graphmod.experiment.sweep import load_sampler
from graphmod.graph.weights import gaussian_graph
from graphmod.store.workspace import Workspace
from graphmod.threads import slices

VIDEOS, _RUN = 53, 12


@dataclass(frozen=True)
class Input:
    name: str
    vectors: np.ndarray
    labels: np.ndarray
    stem: Path

    def graph(self) -> sp.csr_array:
        if not (path := self.stem.with_suffix(".npz")).exists():
            sp.save_npz(path, gaussian_graph(*graphmod.nearest_neighbors(self.vectors, 30)), compressed=False)
        return sp.csr_array(sp.load_npz(path))

    def draws(self, densities: list[float]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Training labels per density, 1% validation labels, and the test nodes: a stretch of whole videos."""
        rng, count = np.random.default_rng(0), len(self.labels)
        test = np.arange(count) * VIDEOS // count % 9 == 4
        checked = ~test & (rng.random(count) < 0.01)
        drawn = (rng.random((count, len(densities))) < densities) & ~(test | checked)[:, None]
        return drawn * self.labels[:, None], checked * self.labels, test


def _real_nodes(options: Options) -> tuple[np.ndarray, np.ndarray]:
    work = options.scratch / "nodes-paper"
    graphmod.build_nodes(options.datasets[:2], work, features="paper")
    workspace = Workspace(work)
    videos = workspace.manifest.videos
    labels = load_sampler(workspace, videos, workspace.config).labels
    return load_vectors(workspace, videos)[0][np.flatnonzero(labels)], labels[labels != 0]


def grown(vectors: np.ndarray, labels: np.ndarray, count: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Runs of nearly equal rows that drift from a real node towards one of its neighbours. A tenth stand still."""
    rng, near = np.random.default_rng(seed), graphmod.nearest_neighbors(vectors, 10)[0]
    starts = np.sort(rng.integers(len(vectors), size=-(-count // _RUN)))
    first, second = (
        np.repeat(ends, _RUN)[:count] for ends in (starts, near[starts, rng.integers(10, size=len(starts))])
    )
    moving = np.repeat(rng.random(len(starts)) > 0.1, _RUN)[:count, None].astype(np.float32)
    out, along = np.empty((count, vectors.shape[1]), np.float32), (np.arange(count) % _RUN / (2 * _RUN))[:, None]
    for rows in slices(count, 8192):
        mixed = vectors[first[rows]] + (along[rows] * moving[rows]).astype(np.float32) * (
            vectors[second[rows]] - vectors[first[rows]]
        )
        out[rows] = mixed * (1 + 0.03 * moving[rows] * rng.standard_normal(mixed.shape, np.float32))
    return out, labels[first]


def _mixture(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Another character: heavy-tailed clusters of unequal size and spread, each on a plane of its own, in noise."""
    rng, out, labels = np.random.default_rng(1), np.empty((count, 853), np.float32), np.empty(count, np.int8)
    shared, side = rng.standard_normal((40, 853), np.float32) / 30, rng.standard_normal(853, np.float32)
    for rows in np.split(np.arange(count), np.sort((count * rng.random(299) ** 2).astype(int))):
        axes = rng.standard_normal((10, 853), np.float32) * np.float32(rng.uniform(0.01, 0.04))
        out[rows] = (
            rng.standard_normal(40, np.float32) @ shared + rng.standard_t(5, (len(rows), 10)).astype(np.float32) @ axes
        )
        out[rows] += 0.02 * rng.standard_normal((len(rows), 853), np.float32)
        labels[rows] = np.where(out[rows] @ side + rng.normal(0, 4, len(rows)) > 0, 1, -1)
    return out, labels


def _counts(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Held out from all tuning: sparse histograms of counts, each a blend of its scene's few topics, in no order."""
    rng, out = np.random.default_rng(2), np.empty((count, 853), np.float32)
    topics, scenes = rng.dirichlet(np.full(853, 0.05), 64), rng.integers(64, size=(150, 5))
    shares, own = rng.dirichlet(np.full(5, 0.7), count), scenes[rng.integers(len(scenes), size=count)]
    blends = sp.csr_array((shares.ravel(), own.ravel(), np.arange(count + 1) * 5), (count, 64))
    for rows in slices(count, 8192):
        out[rows] = rng.poisson(3000 * blends[rows] @ topics) / 300
    return out, np.where(blends @ rng.standard_normal(64) + rng.normal(0, 0.1, count) > 0, 1, -1).astype(np.int8)


def inputs(options: Options, count: int | None = None) -> Iterator[Input]:
    count = count or options.nodes
    makers = {"real": lambda: grown(*_real_nodes(options), count), "mixture": lambda: _mixture(count)}
    makers["counts"] = lambda: _counts(count)
    for name in (name for name in makers if options.only in name):
        stem = options.scratch / f"{name}-{count}"
        if not (path := stem.with_name(f"{stem.name}-vectors.npz")).exists():
            np.savez(path, *makers[name]())
        with np.load(path) as stored:
            yield Input(name, stored["arr_0"], stored["arr_1"], stem)
