"""Conjugate gradients with a Jacobi preconditioner: all trials at once, each with its own step sizes."""

from collections.abc import Callable

import numpy as np
import torch
from numba import njit

from graphmod.learn.propagation import Operator
from graphmod.learn.sparse import over_rows


def minimise(
    apply: Operator, diagonal: torch.Tensor, labels: torch.Tensor, tolerance: float, max_iterations: int
) -> torch.Tensor | None:
    """Per column, the z that minimises z' Q z and equals the non-zero labels. None if it does not converge."""
    free, scores = labels == 0, labels.clone()
    inverse = 1 / torch.where(diagonal > 0, diagonal, 1)
    residual, direction = apply(labels).mul_(free).neg_(), torch.zeros_like(labels)
    curve, advance, turn = _FUSED if labels.is_cpu else _PLAIN
    energy = advance(scores, residual, direction, direction, inverse, torch.zeros_like(labels[0]))
    goal, ratio = energy * tolerance**2, torch.zeros_like(energy)
    for _ in range(max_iterations):
        if not (active := energy > goal).any():
            break
        turn(direction, residual, inverse, ratio)
        image = apply(direction)
        step = torch.where(active, energy / curve(image, direction, free), 0)
        previous, energy = energy, advance(scores, residual, direction, image, inverse, step)
        ratio = torch.where(active, energy / previous, 0)
    return scores if (energy <= goal).all() else None


def _curve(image: torch.Tensor, direction: torch.Tensor, free: torch.Tensor) -> torch.Tensor:
    return (image.mul_(free) * direction).sum(0)


def _advance(*state: torch.Tensor) -> torch.Tensor:
    scores, residual, direction, image, inverse, step = state
    scores.addcmul_(direction, step)
    return inverse @ residual.addcmul_(image, step, value=-1).square()


def _turn(direction: torch.Tensor, residual: torch.Tensor, inverse: torch.Tensor, ratio: torch.Tensor) -> torch.Tensor:
    return direction.mul_(ratio).addcmul_(residual, inverse[:, None])


# On a CPU memory is the limit, so the same three steps each make one pass over it.


@njit(cache=True, nogil=True)
def _curve_rows(
    rows: tuple[int, int], sums: np.ndarray, image: np.ndarray, direction: np.ndarray, free: np.ndarray
) -> None:
    for row in range(np.uint64(rows[0]), np.uint64(rows[1])):
        for lane in range(len(sums)):
            image[row, lane] *= free[row, lane]
            sums[lane] += image[row, lane] * direction[row, lane]


@njit(cache=True, nogil=True)
def _advance_rows(
    rows: tuple[int, int],
    sums: np.ndarray,
    scores: np.ndarray,
    residual: np.ndarray,
    direction: np.ndarray,
    image: np.ndarray,
    inverse: np.ndarray,
    step: np.ndarray,
) -> None:
    for row in range(np.uint64(rows[0]), np.uint64(rows[1])):
        weight = inverse[row]
        for lane in range(len(sums)):
            scores[row, lane] += step[lane] * direction[row, lane]
        for lane in range(len(sums)):
            left = residual[row, lane] - step[lane] * image[row, lane]
            residual[row, lane] = left
            sums[lane] += weight * left * left


@njit(cache=True, nogil=True)
def _turn_rows(
    rows: tuple[int, int],
    sums: np.ndarray,
    direction: np.ndarray,
    residual: np.ndarray,
    inverse: np.ndarray,
    ratio: np.ndarray,
) -> None:
    for row in range(np.uint64(rows[0]), np.uint64(rows[1])):
        weight = inverse[row]
        for lane in range(len(sums)):
            direction[row, lane] = ratio[lane] * direction[row, lane] + weight * residual[row, lane]


def _on_tensors(kernel: Callable[..., None]) -> Callable[..., torch.Tensor]:
    def run(*tensors: torch.Tensor) -> torch.Tensor:
        arrays = [tensor.numpy() for tensor in tensors]

        def part(rows: tuple[int, int]) -> np.ndarray:
            kernel(rows, sums := np.zeros_like(arrays[0][0]), *arrays)
            return sums

        return torch.from_numpy(np.sum(over_rows(part, len(arrays[0])), 0))

    return run


_PLAIN: tuple[Callable[..., torch.Tensor], ...] = _curve, _advance, _turn
_FUSED = tuple(map(_on_tensors, (_curve_rows, _advance_rows, _turn_rows)))
