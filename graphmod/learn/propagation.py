"""Multiplying many columns by one sparse matrix, with DGL, a kernel of our own on a CPU, or torch on a GPU."""

import os
import warnings
from collections.abc import Callable
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch.nn import functional as F

from graphmod.errors import GraphmodError, import_extra
from graphmod.learn.sparse import multiply

Operator = Callable[[torch.Tensor], torch.Tensor]
"""Maps a dense (columns of the matrix, anything) tensor to the matrix's product with it."""


def shared_tensor(array: np.ndarray) -> torch.Tensor:
    """A tensor over an array's memory, to be read only. Arrays that Ray shares between workers are not writable."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return torch.from_numpy(np.ascontiguousarray(array))


def pick_backend(name: str, device: torch.device) -> str:
    """`auto` is DGL where it is installed, except on a GPU, for which it has no working build."""
    if name == "dgl" and device.type != "cpu":
        raise GraphmodError("setting gcn.backend = 'dgl': DGL runs on the CPU only; set device to 'cpu'")
    return name if name != "auto" else "dgl" if device.type == "cpu" and find_spec("dgl") else "torch"


def operator(matrix: sp.csr_array, device: torch.device, backend: str = "torch") -> Operator:
    """The product with `matrix`, in its own precision."""
    index = np.int32 if matrix.nnz < 2**31 else np.int64
    starts, columns, values = (
        shared_tensor(np.asarray(array, dtype)).to(device)
        for array, dtype in ((matrix.indptr, index), (matrix.indices, index), (matrix.data, None))
    )
    if backend == "dgl":
        os.environ["DGLBACKEND"] = "pytorch"  # Otherwise DGL writes a config file into the user's home.
        dgl = import_extra("dgl", "dgl", ", which needs Python 3.11 on x86-64 Linux")
        edges = ("csc", (starts, columns, torch.arange(matrix.nnz, dtype=starts.dtype)))
        block = dgl.create_block(edges, num_src_nodes=matrix.shape[1], num_dst_nodes=matrix.shape[0])
        return lambda dense: dgl.ops.u_mul_e_sum(block, dense, values[:, None])

    def product(dense: torch.Tensor) -> torch.Tensor:
        dense = dense.contiguous()
        if dense.is_cpu:
            return torch.from_numpy(multiply(matrix, dense.detach().numpy()))
        return _bagged(starts, columns, values, dense)

    return product


def _bagged(starts: torch.Tensor, columns: torch.Tensor, values: torch.Tensor, dense: torch.Tensor) -> torch.Tensor:
    """A weighted embedding bag is a CSR product, and its kernels are faster than torch's sparse ones."""
    return F.embedding_bag(columns, dense, starts, mode="sum", per_sample_weights=values, include_last_offset=True)


class Propagation:
    """The product with a fixed matrix, as a step that gradients pass back through."""

    def __init__(self, matrix: sp.csr_array, device: torch.device, backend: str) -> None:
        self._matrix, self._on = matrix, (device, backend)
        self.forth = operator(matrix, *self._on)

    @cached_property
    def back(self) -> Operator:
        return operator(self._matrix.T.tocsr(), *self._on)

    def __call__(self, dense: torch.Tensor) -> torch.Tensor:
        return _Propagate.apply(dense, self)


class _Propagate(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, dense: torch.Tensor, step: Propagation) -> torch.Tensor:
        context.step = step
        return step.forth(dense.contiguous())

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        return context.step.back(gradients[0].contiguous()), None
