"""DAVIS's two measures of one frame (Perazzi et al. 2016), as its 2017 evaluation kit defines them."""

import math

import cv2
import numpy as np

from graphmod.video.truth import MOVING, scored

_TOLERANCE = 0.008
"""How far apart two boundaries may lie and still match, as a share of the frame's diagonal."""


def frame_measures(predicted: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """Region similarity J and boundary F of a boolean mask against a frame's uint8 truth.

    Pixels that are not scored are DAVIS's void: they are cleared in both masks. Two empty masks score 1.
    """
    radius = math.ceil(_TOLERANCE * math.hypot(*truth.shape))
    found, true = predicted & scored(truth), truth == MOVING
    left, top, width, height = cv2.boundingRect((found | true).view(np.uint8))
    if not width:
        return 1.0, 1.0
    window = np.s_[max(0, top - 1) : top + height + 1, max(0, left - 1) : left + width + 1]  # Holds both boundaries.
    found, true = found[window], true[window]
    return np.count_nonzero(found & true) / np.count_nonzero(found | true), _boundary_f(found, true, radius)


def _boundary_f(found: np.ndarray, true: np.ndarray, radius: int) -> float:
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    disk, ours, theirs = (x**2 + y**2 <= radius**2).view(np.uint8), _boundary(found), _boundary(true)
    if not (ours.any() and theirs.any()):
        return float(ours.any() == theirs.any())
    precision, recall = (cv2.dilate(b.view(np.uint8), disk)[a].mean() for a, b in ((ours, theirs), (theirs, ours)))
    return float(2 * precision * recall / (precision + recall or 1))


def _boundary(mask: np.ndarray) -> np.ndarray:
    """The pixels that differ from their neighbour to the right, below, or below and to the right."""
    padded = np.pad(mask, ((0, 1), (0, 1)), "edge")
    return (mask ^ padded[:-1, 1:]) | (mask ^ padded[1:, :-1]) | (mask ^ padded[1:, 1:])
