"""The 853 columns the plain way, with scikit-image, SciPy and numpy. Tests and benchmarks compare against it."""

from typing import Any

import numpy as np
from scipy import ndimage
from skimage.feature import local_binary_pattern

from graphmod.instances import Instance

_OCTAGON = np.array([[abs(x) + abs(y) <= 4 for x in range(-3, 4)] for y in range(-3, 4)])
_UNIFORM = [
    code for code in range(256) if sum((code >> bit & 1) != (code >> (bit + 1) % 8 & 1) for bit in range(8)) <= 2
]
_BIN_OF = np.array([_UNIFORM.index(code) if code in _UNIFORM else 58 for code in range(256)])


def plain_flow(current: np.ndarray, previous: np.ndarray) -> np.ndarray:
    """Lucas-Kanade flow (height, width, 2) over the whole frame."""
    image, window = current.astype(float), np.array([1, 4, 6, 4, 1])
    gradient = np.dstack([ndimage.correlate1d(image, [1, -8, 0, 8, -1], axis, mode="nearest") for axis in (1, 0)])
    terms = gradient[..., :, None] * np.dstack([gradient, 12 * (image - previous)])[..., None, :]
    for axis in (0, 1):
        terms = ndimage.correlate1d(terms, window, axis, mode="nearest")
    terms /= 256 * (12 * 255) ** 2
    values, vectors = np.linalg.eigh(terms[..., :2])
    along = np.einsum("...ij,...i->...j", vectors, -terms[..., 2])
    return np.einsum("...ij,...j->...i", vectors, np.where(values >= 0.009, along / np.maximum(values, 0.009), 0)) + 0.0


def plain_features(
    instances: list[Instance], current: np.ndarray, previous: np.ndarray, background: np.ndarray
) -> np.ndarray:
    rows = []
    images = [current, previous, background, np.abs(current.astype(int) - background).astype(np.uint8)]
    for instance in instances:
        # Flow needs only the box and the four pixels around it that its kernels reach.
        left, top, right, bottom = instance.box
        around = slice(max(0, top - 4), bottom + 4), slice(max(0, left - 4), right + 4)
        flow = plain_flow(current[around], previous[around])[min(4, top) :, min(4, left) :]
        whole = instance.within((0, 0, current.shape[1], current.shape[0]))[around]
        core = ndimage.binary_erosion(whole, _OCTAGON, border_value=1)[min(4, top) :, min(4, left) :]
        vectors = flow[core]
        u, v = vectors.T if len(vectors) else np.zeros((2, 1))
        magnitude, angle = np.hypot(u, v), np.arctan2(v, u)
        row: list[Any] = [_statistics(magnitude), [angle.min()], _statistics(angle)]
        row.append(np.histogram(angle, 49, (-np.pi, np.pi))[0] / len(angle))
        row.append(np.histogram(magnitude, 49, (0, 30))[0] / len(angle))
        for image in images:
            codes = local_binary_pattern(image[instance.window], 8, 1)[1:-1, 1:-1].astype(int)
            counts = np.bincount(_BIN_OF[codes].ravel(), minlength=59)
            row.append(counts / max(1, float(np.linalg.norm(counts))))
        for image in images:
            row.append(np.histogram(image[instance.window][instance.mask], np.arange(0, 255, 2))[0] / instance.area)
        rows.append(np.concatenate(row))
    return np.array(rows).reshape(-1, 853)


def _statistics(values: np.ndarray) -> list[float]:
    deviation = values.std(ddof=1) if len(values) > 1 else 0
    return [values.max(), values.mean(), np.ptp(values), deviation, np.abs(values - values.mean()).mean()]
