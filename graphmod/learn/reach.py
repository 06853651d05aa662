"""The part of a graph that a batch of GCN trials can see from their labelled nodes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch

from graphmod.learn.propagation import Propagation, pick_backend
from graphmod.threads import slices

_ROWS = 2048


@dataclass(frozen=True)
class Block:
    """Nodes that the last propagation reads, few enough for their hidden layer to stay in cache."""

    rows: slice
    first: int
    """Trials before this one never train on them."""
    watched: bool
    """Whether the watched nodes see them."""


class Reach:
    """Rectangular parts of the adjacency matrix, one per propagation, that lead from `nodes` to the outputs.

    Few labels see few nodes. With trials in rising order of their labels and nodes in order of the first trial that
    sees them, each block of nodes concerns only the later trials.
    """

    def __init__(
        self,
        adjacency: sp.csr_array,
        hops: int,
        taught: Sequence[np.ndarray],
        watched: np.ndarray,
        device: torch.device,
        backend: str,
    ) -> None:
        """`taught` are each trial's training nodes. `watched` are those that all are judged or asked on."""
        # DGL keeps pace on single columns, but takes ten times as long on whole hidden layers.
        inner, backend = "torch" if backend == "auto" else backend, pick_backend(backend, device)
        total = adjacency.shape[0]
        last = adjacency if hops else sp.eye_array(total, dtype=np.float32, format="csr")
        training, watching = [last[own] for own in taught], last[watched]
        first, seen = np.full(total, len(taught)), np.zeros(total, bool)
        for trial in reversed(range(len(taught))):
            first[training[trial].indices] = trial
        seen[watching.indices] = True
        parts = [np.flatnonzero(seen), np.flatnonzero(~seen & (first < len(taught)))]
        parts = [part[np.argsort(first[part], kind="stable")] for part in parts]
        nodes = np.concatenate(parts)
        self.width, self.watched_width = len(nodes), len(parts[0])
        self.blocks = [
            Block(slice(start + rows.start, start + rows.stop), first[part[rows.start]], part is parts[0])
            for start, part in zip((0, len(parts[0])), parts, strict=True)
            for rows in slices(len(part), _ROWS)
        ]
        places = _places(nodes, last)
        self.taught = [Propagation(_within(own, places, len(nodes)), device, backend) for own in training]
        self.watched = Propagation(_within(watching, places, len(parts[0])), device, backend)
        self.earlier: list[Propagation] = []
        for _ in range(hops - 1):
            matrix = adjacency[nodes]
            nodes = np.flatnonzero(np.bincount(matrix.indices, minlength=total))
            self.earlier.insert(0, Propagation(_within(matrix, _places(nodes, matrix), len(nodes)), device, inner))
        self.nodes = nodes
        """Those whose inputs are needed."""


def _places(nodes: np.ndarray, matrix: sp.csr_array) -> np.ndarray:
    places = np.zeros(matrix.shape[1], matrix.indices.dtype)
    places[nodes] = np.arange(len(nodes))
    return places


def _within(matrix: sp.csr_array, places: np.ndarray, width: int) -> sp.csr_array:
    return sp.csr_array((matrix.data, places[matrix.indices], matrix.indptr), (matrix.shape[0], width))
