"""Multiplying many columns by one sparse matrix: with DGL or a numba kernel on a CPU, and with torch on a GPU."""

import os
import warnings
from functools import cached_property, partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch.nn import functional as F

from graphmod.errors import GraphmodError, import_extra
from graphmod.learn.conjugate import Operator
from graphmod.learn.sparse import multiply


def shared_tensor(array: np.ndarray) -> torch.Tensor:
    """A tensor over an array's memory, to be read only. Arrays that Ray shares between workers are not writable."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return torch.from_numpy(np.ascontiguousarray(array))


def pick_library(backend: str, device: torch.device) -> str:
    """Which of `dgl`, `numba` and `torch` multiplies under the setting `gcn.backend`. DGL has no working GPU build."""
    if backend == "dgl" and device.type != "cpu":
        raise GraphmodError("setting gcn.backend = 'dgl': DGL runs on the CPU only; set device to 'cpu'")
    if device.type != "cpu":
        return "torch"
    return "dgl" if backend == "dgl" or (backend == "auto" and find_spec("dgl")) else "numba"


def operator(matrix: sp.csr_array, device: torch.device | str, library: str) -> Operator:
    """The product of `matrix` with contiguous tensors of its own float type."""
    if library == "numba":
        return lambda dense: torch.from_numpy(multiply(matrix, dense.detach().numpy()))
    index = np.int32 if matrix.nnz < 2**31 else np.int64
    arrays = np.asarray(matrix.indptr, index), np.asarray(matrix.indices, index), matrix.data
    starts, columns, values = (shared_tensor(array).to(device) for array in arrays)
    if library == "dgl":
        os.environ["DGLBACKEND"] = "pytorch"  # Otherwise DGL writes a config file into the user's home.
        dgl = import_extra("dgl", "dgl", ", which needs Python 3.11 on x86-64 Linux")
        edges = ("csc", (starts, columns, torch.arange(matrix.nnz, dtype=starts.dtype)))
        block = dgl.create_block(edges, num_src_nodes=matrix.shape[1], num_dst_nodes=matrix.shape[0])
        return lambda dense: dgl.ops.u_mul_e_sum(block, dense, values[:, None])
    # A weighted embedding bag is a CSR product, and its kernels are faster than torch's sparse ones.
    return partial(
        F.embedding_bag, columns, offsets=starts, mode="sum", per_sample_weights=values, include_last_offset=True
    )


class Propagation:
    """The product with a fixed sparse matrix, as a step that gradients pass back through."""

    def __init__(self, matrix: sp.csr_array, device: torch.device, backend: str) -> None:
        self._matrix, self._device, self.library = matrix, device, pick_library(backend, device)
        self.product = operator(matrix, device, self.library)

    @cached_property
    def transposed_product(self) -> Operator:
        return operator(self._matrix.T.tocsr(), self._device, self.library)

    def __call__(self, dense: torch.Tensor) -> torch.Tensor:
        return _Propagate.apply(dense, self)


class _Propagate(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, dense: torch.Tensor, step: Propagation) -> torch.Tensor:
        context.step = step
        return step.product(dense.contiguous())

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        return context.step.transposed_product(gradients[0].contiguous()), None
