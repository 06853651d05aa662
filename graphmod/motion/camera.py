"""How the camera moved between two frames."""

from typing import NamedTuple

import cv2
import numpy as np

IDENTITY = np.eye(3)
_GRID = 10
"""Landmarks a side."""
_FLOW_GRID = 14
"""Points a side at which the flow is sampled."""
_LEAST_POINTS = 8
_STILL = 0.3
"""A point that moved fewer pixels than this did not move."""


def landmarks(grey: np.ndarray) -> np.ndarray:
    """The best corner in each cell of a grid, as float32 (x, y). The grid lets area, not texture, outvote objects."""
    strength = cv2.cornerMinEigenVal(cv2.pyrDown(grey), 3)[2:-2, 2:-2]
    height, width = strength.shape[0] // _GRID, strength.shape[1] // _GRID
    cells = strength[: height * _GRID, : width * _GRID].reshape(_GRID, height, _GRID, width).transpose(0, 2, 1, 3)
    y, x = np.divmod(cells.reshape(_GRID, _GRID, -1).argmax(2), width)
    corners = np.dstack([x + np.arange(_GRID) * width, y + np.arange(_GRID)[:, None] * height])
    return (2 * (corners.reshape(-1, 2) + 2)).astype(np.float32)


class Alignment(NamedTuple):
    affine: np.ndarray
    """The 3x3 affine matrix from source to target pixels: `IDENTITY` itself if still, or if nothing matches."""
    support: float
    """The share of the followed points that agree with it."""


def align(source: np.ndarray, target: np.ndarray, points: np.ndarray) -> Alignment:
    """Align two grey images by the source's `landmarks`.

    A violent shake loses most points. Then the best whole-image shift gives them a second start, and that answer
    wins if the images match clearly better under it.
    """
    first = _follow(source, target, points, points, 3)
    if first.support > 0.5:
        return first
    coarse = [_detail(image) for image in (source, target)]
    reach = min(coarse[0].shape) // 6
    fit = cv2.matchTemplate(coarse[1], coarse[0][reach:-reach, reach:-reach], cv2.TM_CCORR)
    shift = 4 * (np.array(cv2.minMaxLoc(fit)[3], np.float32) - reach)
    if not shift.any() and first.affine is IDENTITY:
        return first
    second = _follow(source, target, points, points + shift, 1)
    if second.affine is IDENTITY:
        second = Alignment(np.array([[1.0, 0, shift[0]], [0, 1, shift[1]], [0, 0, 1]]), first.support)

    def mismatch(found: Alignment) -> float:
        affine = np.diag([0.25, 0.25, 1]) @ found.affine @ np.diag([4, 4, 1])
        return cv2.norm(coarse[0], warp(coarse[1], affine), cv2.NORM_L1)

    return second if mismatch(second) < 0.85 * mismatch(first) else first


def _detail(grey: np.ndarray) -> np.ndarray:
    """A quarter-size image without its shading, clipped so that one bold object cannot outweigh the ground."""
    small = cv2.pyrDown(cv2.pyrDown(grey)).astype(np.float32)
    return np.clip(small - cv2.blur(small, (7, 7)), -8, 8)


def _follow(source: np.ndarray, target: np.ndarray, points: np.ndarray, guess: np.ndarray, levels: int) -> Alignment:
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        source,
        target,
        points,
        guess.copy(),
        winSize=(16, 16),
        maxLevel=levels,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        minEigThreshold=3e-5,
    )
    before, after = points[found.ravel() > 0], moved[found.ravel() > 0]
    apart, count = np.hypot(*(after - before).T), max(len(before), 3 * _LEAST_POINTS)
    still, unmoved = np.count_nonzero(apart < _STILL), Alignment(IDENTITY, np.count_nonzero(apart < 1) / count)
    if len(before) < _LEAST_POINTS or still > 0.5 * len(before):
        return unmoved
    matrix, agree = cv2.estimateAffine2D(before, after, ransacReprojThreshold=1.0, maxIters=200)
    if matrix is None or agree.sum() < max(_LEAST_POINTS, 0.2 * len(before), 2.5 * still):
        return unmoved
    if not (np.abs(np.log(np.linalg.svd(matrix[:, :2], compute_uv=False) + 1e-9)) < 0.5).all():
        return unmoved
    return Alignment(np.vstack([matrix, (0, 0, 1)]), agree.sum() / count)


def inverse(affine: np.ndarray) -> np.ndarray:
    return affine if is_still(affine) else np.linalg.inv(affine)


def is_still(affine: np.ndarray) -> bool:
    return affine is IDENTITY or cv2.norm(affine, IDENTITY, cv2.NORM_INF) < 1e-6


def warp(image: np.ndarray, affine: np.ndarray, outside: np.ndarray | None = None) -> np.ndarray:
    """Resample `image` at `affine @ pixel`. Pixels that fall off it come from `outside`, or repeat its border."""
    if is_still(affine):
        return image
    return cv2.warpAffine(
        image,
        affine[:2],
        image.shape[1::-1],
        dst=None if outside is None else outside.copy(),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_TRANSPARENT,
    )


def epipolar_geometry(flow: np.ndarray, steps: float) -> np.ndarray:
    """The 3x3 fundamental matrix that most of a flow field fits, or zeros if there is none.

    A homography cannot explain parallax, but still things at any depth stay on their epipolar lines. `flow` is
    (height, width, 2) in pixels a step, towards a frame `steps` away.
    """
    rows, columns = (np.linspace(4, side - 5, _FLOW_GRID).astype(int) for side in flow.shape[:2])
    before = np.dstack(np.meshgrid(columns, rows)).reshape(-1, 2).astype(np.float32)
    after = before + np.float32(steps) * flow[np.ix_(rows, columns)].reshape(-1, 2)
    matrix = cv2.findFundamentalMat(before, after, cv2.FM_RANSAC, 0.4, 0.99, 60)[0]
    return np.zeros((3, 3)) if matrix is None else matrix[:3]
