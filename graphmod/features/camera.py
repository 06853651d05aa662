"""How the camera moved between two frames."""

from typing import NamedTuple

import cv2
import numpy as np

IDENTITY = np.eye(3)
_GRID = 10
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
    view: np.ndarray
    """The 3x3 affine matrix from source to target pixels: `IDENTITY` itself if still, or if nothing matches."""
    support: float
    """The share of the followed points that agree with it."""


def align(source: np.ndarray, target: np.ndarray, points: np.ndarray) -> Alignment:
    """Align two grey images by the source's `landmarks`."""
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03)
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        source, target, points, None, winSize=(16, 16), maxLevel=3, criteria=stop, minEigThreshold=3e-5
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


def is_still(view: np.ndarray) -> bool:
    return view is IDENTITY or bool(np.abs(view - IDENTITY).max() < 1e-6)


def pull(image: np.ndarray, view: np.ndarray, outside: np.ndarray | None = None) -> np.ndarray:
    """Resample `image` at `view @ pixel`. Pixels that fall off it come from `outside`, or repeat its border."""
    if is_still(view):
        return image
    return cv2.warpAffine(
        image,
        view[:2],
        image.shape[1::-1],
        dst=None if outside is None else outside.copy(),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_TRANSPARENT,
    )
