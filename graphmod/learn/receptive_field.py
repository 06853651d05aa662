"""The receptive field of a batch of GCN trials: the nodes whose features can reach the outputs that are wanted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch

from graphmod.learn.propagation import Propagation
from graphmod.threads import slices

BLOCK_ROWS = 2048
"""Nodes worked on at once. The hidden layers of 24 trials over this many stay in a core's cache."""


@dataclass(frozen=True)
class Block:
    """Consecutive nodes among those that the last propagation reads."""

    rows: slice
    first_trial: int
    """Trials before this one never train on them."""
    evaluated: bool
    """Whether they are neighbours of the evaluated nodes."""


class ReceptiveField:
    """Rectangular parts of the adjacency matrix, one per propagation, that lead from `nodes` to the outputs.

    Few labels have a small field. With trials in rising order of their labels, and nodes in order of the first trial
    that needs them, each block of nodes concerns only the later trials.

    Attributes:
        nodes: The graph's nodes whose inputs are needed.
        hidden: The propagations before the last, in order.
        training: Per trial, the last propagation, from `width` nodes to its training nodes.
        evaluation: The last propagation, from the first `evaluation_width` of those nodes to the evaluated ones.
        blocks: Those `width` nodes, cut into blocks.
    """

    def __init__(
        self,
        adjacency: sp.csr_array,
        hops: int,
        training: Sequence[np.ndarray],
        evaluated: np.ndarray,
        device: torch.device,
        backend: str,
    ) -> None:
        """`training` lists each trial's training nodes, and `evaluated` those that all are validated or asked on."""
        total = adjacency.shape[0]
        last = adjacency if hops else sp.eye_array(total, dtype=np.float32, format="csr")
        training_rows, evaluated_rows = [last[own] for own in training], last[evaluated]
        first_trial, read = np.full(total, len(training)), np.zeros(total, bool)
        for trial in reversed(range(len(training))):
            first_trial[training_rows[trial].indices] = trial
        read[evaluated_rows.indices] = True
        parts = [np.flatnonzero(read), np.flatnonzero(~read & (first_trial < len(training)))]
        parts = [part[np.argsort(first_trial[part], kind="stable")] for part in parts]
        self.nodes = np.concatenate(parts)
        self.width, self.evaluation_width = len(self.nodes), len(parts[0])
        self.blocks = [
            Block(slice(start + rows.start, start + rows.stop), first_trial[part[rows.start]], part is parts[0])
            for start, part in zip((0, len(parts[0])), parts, strict=True)
            for rows in slices(len(part), BLOCK_ROWS)
        ]
        self.training = [Propagation(_columns(rows, self.nodes), device, backend) for rows in training_rows]
        self.evaluation = Propagation(_columns(evaluated_rows, parts[0]), device, backend)
        self.hidden: list[Propagation] = []
        # DGL keeps pace on the last layer's single columns, but takes ten times as long on whole hidden layers.
        backend = "torch" if backend == "auto" else backend
        for _ in range(hops - 1):
            matrix = adjacency[self.nodes]
            self.nodes = np.flatnonzero(np.bincount(matrix.indices, minlength=total))
            self.hidden.insert(0, Propagation(_columns(matrix, self.nodes), device, backend))


def _columns(matrix: sp.csr_array, kept: np.ndarray) -> sp.csr_array:
    """`matrix[:, kept]`, quickly, where `kept` lists every column that holds an entry."""
    position = np.empty(matrix.shape[1], matrix.indices.dtype)
    position[kept] = np.arange(len(kept))
    return sp.csr_array((matrix.data, position[matrix.indices], matrix.indptr), (matrix.shape[0], len(kept)))
