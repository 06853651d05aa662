"""GraphBGS's variational spline.

For each trial, find the z that equals the labels on the labelled nodes and minimises z' (L + epsilon I)^beta z,
with L = D - W. The paper solves once per class and takes the larger; by linearity that is the sign of one solve
with labels +1 and -1. With beta = 1 and epsilon = 0 this is harmonic label propagation.
"""

from functools import cached_property, partial, reduce

import numpy as np
import scipy.fft
import scipy.linalg
import scipy.sparse as sp
from numpy.typing import ArrayLike
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

from graphmod.device import pick_device
from graphmod.errors import GraphmodError
from graphmod.learn.conjugate import Array, Operator, conjugate_gradients
from graphmod.learn.laplacian import shifted_laplacian
from graphmod.learn.propagation import operator, shared_tensor
from graphmod.learn.sparse import LANES, multiply

DENSE_NODES = 1000
"""Graphs of at most this many nodes use dense algebra: the closed form, if epsilon > 0."""
BATCH = 32
"""Trials that share one sparse product."""


def solve_splines(
    weights: sp.sparray | sp.spmatrix,
    labels: ArrayLike,
    epsilon: float = 0.2,
    beta: float = 1.0,
    *,
    tolerance: float = 1e-6,
    max_iterations: int = 10_000,
    device: str = "cpu",
) -> np.ndarray:
    """Spread labels over a graph. Positive scores are moving; a component with no label scores 0, which is static.

    Args:
        weights: W, symmetric and non-negative, of shape (nodes, nodes).
        labels: (nodes, trials) or (nodes,), holding 1 (moving), -1 (static) or 0 (unknown).
        epsilon: At least 0. Larger values make scores fade faster away from the labels.
        beta: Above 0. Larger values make scores smoother.
        tolerance: The relative residual at which conjugate gradients stop.
        max_iterations: Not converging within this many is an error.
        device: `cpu`, `cuda` or `auto`.

    Returns:
        Signed scores of the labels' shape.
    """
    weights, labels = sp.csr_array(weights), np.asarray(labels)
    if labels.ndim not in (1, 2) or weights.shape != (len(labels),) * 2:
        raise ValueError(f"weights of shape {weights.shape} do not fit labels of shape {labels.shape}")
    if not ((labels == 0) | (np.abs(labels) == 1)).all():
        raise ValueError("labels must be 1 (moving), -1 (static) or 0 (unknown)")
    if not (0 <= epsilon < np.inf and 0 < beta < np.inf):
        raise ValueError(f"epsilon must be at least 0 and beta above 0, not {epsilon} and {beta}")
    probe = np.random.default_rng(0).random(len(labels))
    if not ((weights.data >= 0) & (weights.data < np.inf)).all() or not np.allclose(weights @ probe, probe @ weights):
        raise ValueError("weights must be finite, non-negative and symmetric")
    if not labels.size:
        return np.zeros(labels.shape)
    splines, columns = Splines(weights, epsilon, beta), labels.reshape(len(labels), -1)
    return splines.solve(columns, pick_device(device).type, tolerance, max_iterations).reshape(labels.shape)


class Splines:
    """A graph made ready for many solves. It holds L + epsilon I, with its nodes in `order`."""

    def __init__(self, weights: sp.csr_array, epsilon: float, beta: float) -> None:
        self.epsilon, self.beta = epsilon, beta
        self.dense = weights.shape[0] <= DENSE_NODES
        self.dtype = np.float32 if beta == 1 and epsilon >= 0.01 and not self.dense else np.float64
        self.order = reverse_cuthill_mckee(weights, symmetric_mode=True)  # Neighbours close in memory multiply faster.
        weights = weights[self.order]
        self._places = np.argsort(self.order).astype(weights.indices.dtype)
        weights.indices = self._places[weights.indices]
        weights.has_sorted_indices = False
        weights = weights.astype(self.dtype, copy=False)
        weights.eliminate_zeros()
        self.shifted = shifted_laplacian(weights, epsilon)

    def backend(self, device: str) -> str:
        """The library that does the work of `solve`, and where."""
        return "scipy-cpu" if self.dense else "numba-cpu" if device == "cpu" else f"torch-{device}"

    def solve(self, labels: np.ndarray, device: str, tolerance: float = 1e-6, iterations: int = 10_000) -> np.ndarray:
        """Scores of shape (nodes, trials), for real labels of that shape, 0 being unknown (GraphBGS's Equation 4)."""
        scores, ordered = np.empty(labels.shape[::-1], self.dtype), labels[self.order]
        trials = np.argsort(np.count_nonzero(labels, axis=0), kind="stable")  # Like densities converge together.
        for chosen in np.split(trials, range(BATCH, len(trials), BATCH)):
            padding = -len(chosen) % LANES if len(chosen) > 1 else 0  # Whole vectors multiply faster.
            batch = np.zeros((len(labels), len(chosen) + padding), self.dtype)
            batch[:, : len(chosen)] = ordered.take(chosen, 1)
            if self.dense and self.epsilon > 0:
                solved = np.column_stack([self._closed_form(trial) for trial in batch.T[: len(chosen)]])
            else:
                solved = self._iterate(batch, "cpu" if self.dense else device, tolerance, iterations)
            scores[chosen] = solved.take(self._places, 0).T[: len(chosen)]
        return scores.T

    def _closed_form(self, labels: np.ndarray) -> np.ndarray:
        """The paper's Equation 7, rearranged as z_U = -Q_UU^-1 Q_US y so that nothing is inverted twice."""
        free, scores = labels == 0, labels.copy()
        try:
            factor = scipy.linalg.cho_factor(self._power[np.ix_(free, free)])
        except np.linalg.LinAlgError as error:
            raise GraphmodError(f"the spline did not converge: {self._advice}") from error
        scores[free] = -scipy.linalg.cho_solve(factor, self._power[free] @ labels)
        return scores

    def _iterate(self, labels: np.ndarray, device: str, tolerance: float, iterations: int) -> np.ndarray:
        arrays = self.shifted.diagonal() ** self.beta, labels, labels == 0
        diagonal, start, free = arrays if device == "cpu" else (shared_tensor(array).to(device) for array in arrays)
        scores = conjugate_gradients(self._operator(device), diagonal, start, free, tolerance, iterations)
        if scores is None:
            raise GraphmodError(f"the spline did not converge in {iterations} iterations: {self._advice}")
        return scores if device == "cpu" else scores.cpu().numpy()

    @property
    def _advice(self) -> str:
        return f"raise epsilon (now {self.epsilon}) or lower beta (now {self.beta})"

    @cached_property
    def _components(self) -> np.ndarray:
        return connected_components(self.shifted, directed=False)[1]

    @cached_property
    def _power(self) -> np.ndarray:
        """Q = (L + epsilon I)^beta as a dense matrix."""
        if self.beta % 1 == 0:
            return np.linalg.matrix_power(self.shifted.toarray(), int(self.beta))
        values, vectors = np.linalg.eigh(self.shifted.toarray())
        values[values < 1e-13 * values[-1]] = 0
        power = (vectors * values**self.beta) @ vectors.T
        return power * (self._components[:, None] == self._components)  # Rounding must not join components.

    def _operator(self, device: str) -> Operator:
        """The product with Q."""
        if self.dense:
            return self._power.dot
        factors = [_product(self.shifted, device)] * int(self.beta) + ([self._root(device)] if self.beta % 1 else [])
        return lambda dense: reduce(lambda result, factor: factor(result), factors, dense)

    def _root(self, device: str) -> Operator:
        """The product with the fractional part of the power, as a Chebyshev polynomial over the spectrum.

        No polynomial follows x^fraction down to 0, so the null space (each component's mean) is handled exactly and
        other eigenvalues under a millionth of the largest are approximated only roughly.
        """
        fraction, high = self.beta % 1, 2 * float(self.shifted.diagonal().max()) + 1e-12
        low = max(self.epsilon, 1e-6 * high)
        terms = int(6 * (high / low) ** 0.5) + 8  # The error falls as exp(-2 terms sqrt(low / high)).
        points = np.cos(np.pi * (np.arange(terms) + 0.5) / terms) * (high - low) / 2 + (high + low) / 2
        coefficients = (scipy.fft.dct(points**fraction) / terms).tolist()
        component, nodes = self._components, np.arange(len(self.order))
        basis = sp.csr_array((np.bincount(component)[component] ** -0.5, (component, nodes)))  # Of the null space.
        once, project, expand = (_product(matrix, device) for matrix in (self.shifted, basis, basis.T.tocsr()))

        def root(dense: Array) -> Array:
            mean = expand(project(dense))
            before, term = None, dense - mean
            total = term * (coefficients[0] / 2) + mean * self.epsilon**fraction
            for coefficient in coefficients[1:]:
                mapped = once(term) * (2 / (high - low)) - term * ((high + low) / (high - low))
                before, term = term, mapped if before is None else 2 * mapped - before
                total += coefficient * term
            return total

        return root


def _product(matrix: sp.csr_array, device: str) -> Operator:
    """The product with `matrix`, of numpy arrays on a CPU and of tensors on a GPU."""
    return partial(multiply, matrix) if device == "cpu" else operator(matrix, device, "torch")
