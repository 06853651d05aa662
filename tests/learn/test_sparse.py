import numpy as np
import pytest
import scipy.sparse as sp
import torch
from numba import njit

from graphmod.learn import sparse
from graphmod.learn.propagation import operator
from tests.learn.helpers import CPU


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 8, 32, 56, 59])
def test_every_product_equals_scipys(width, dtype):
    matrix = sp.random_array((3000, 2000), density=0.03, rng=0, dtype=dtype, format="csr")
    matrix = sp.csr_array(sp.vstack([matrix, sp.csr_array((2, 2000), dtype=dtype)]))
    dense = np.random.default_rng(0).standard_normal((2000, width), dtype)
    for library in ("numba", "torch"):
        product = operator(matrix, CPU, library)(torch.from_numpy(dense))
        np.testing.assert_allclose(product, matrix @ dense, atol=1000 * np.finfo(dtype).eps)


def test_the_llvm_kernel_compiles_with_this_numba_and_keeps_its_sums_in_vectors():
    """Compiled afresh, since a cached kernel would hide a change in numba or llvmlite."""
    fresh, matrix = njit(sparse._multiply.py_func), sp.csr_array(np.tri(3, dtype=np.float32))
    out = np.empty((3, 41), np.float32)
    fresh(matrix.indptr, matrix.indices, matrix.data, np.ones_like(out), out)
    np.testing.assert_array_equal(out.T, [[1, 2, 3]] * 41)
    assert "phi <32 x float>" in fresh.inspect_llvm(fresh.signatures[0])
