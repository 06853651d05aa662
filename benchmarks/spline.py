"""A spline sweep, beside SciPy's conjugate gradients per class and trial."""

from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import cg

import graphmod
from benchmarks.common import Options, Row, agree, finish, table, timed
from benchmarks.inputs import inputs
from graphmod.config import PROTOCOLS

TOLERANCE, PEER_TRIALS = 1e-6, (0, 3, 7)


def scipy_spline(weights: sp.csr_array, labels: np.ndarray, tolerance: float = TOLERANCE) -> np.ndarray:
    shifted, free = sp.diags_array(weights.sum(1) + 0.2, format="csr") - weights.astype(float), labels == 0
    rows, scores = shifted[free], labels.astype(float)
    matrix = rows[:, free]
    moving, static = (cg(matrix, -(rows @ (labels == label)), rtol=tolerance)[0] for label in (1, -1))
    scores[free] = moving - static
    return scores


def run(options: Options) -> None:
    rows: list[Row] = []
    for given in inputs(options):
        weights, labels = given.graph(), given.draws(PROTOCOLS["graphbgs"]["densities"] * 8)[0]
        graphmod.solve_splines(weights[:2000, :2000], labels[:2000])
        ours, seconds = timed(partial(graphmod.solve_splines, weights, labels, tolerance=TOLERANCE))
        peers = [timed(partial(scipy_spline, weights, labels[:, trial])) for trial in PEER_TRIALS]
        same = min(
            np.mean((ours[:, trial] > 0) == (peer > 0)) for trial, (peer, _) in zip(PEER_TRIALS, peers, strict=True)
        )
        each, peer_each = seconds / labels.shape[1], float(np.mean([took for _, took in peers]))
        rows.append(
            {
                "input": given.name,
                "s a solve": each,
                "SciPy": peer_each,
                "% same class": 100 * same,
                "ratio": peer_each / each,
            }
        )
    table(f"64 solves on {options.nodes:,} nodes; SciPy's time is the mean of {len(PEER_TRIALS)} of them", rows)
    agree(all(row["% same class"] >= 99.9 for row in rows), "fewer than 99.9% of nodes have the same class")
    finish("spline", min(row["ratio"] for row in rows), rows=rows)
