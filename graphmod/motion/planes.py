"""The cue planes: one small number per pixel and cue, which the proposer and the features read."""

import numpy as np
from numba import njit

from graphmod.columns import Column, indices_of, names_of

_LEVEL = "level - 128"
_ROOT = "root levels"
PLANE_TABLE = (
    Column("luma", "The frame's brightness", _LEVEL),
    Column("background", "The brightness of the long-term background, aligned and relit", _LEVEL),
    Column("long", "Luma less that of the long-term background", _ROOT),
    Column("long_chroma", "How far the colour is from the long-term background's", _ROOT),
    Column("unrest", "How much this place changes over the whole video", _ROOT),
    Column("early", "Luma less that of the video's first moments", _ROOT),
    Column("late", "Luma less that of the video's last moments", _ROOT),
    Column("short", "Luma less that of the short-term background, the median of about a second", _ROOT),
    Column("short_chroma", "How far the colour is from the short-term background's", _ROOT),
    Column("spread", "The luma's interquartile range within that second", _ROOT),
    Column("before", "Luma less that of a step earlier", _ROOT),
    Column("after", "Luma less that of a step later", _ROOT),
    Column("long_before", "Luma less that of a stride earlier", _ROOT),
    Column("long_after", "Luma less that of a stride later", _ROOT),
    Column("flow_x", "Rightward optical flow that the camera's motion leaves", "root of 1/24 pixel a step"),
    Column("flow_y", "The same downward", "root of 1/24 pixel a step"),
    Column("red", "The frame's Cr", _LEVEL),
    Column("blue", "The frame's Cb", _LEVEL),
    Column("hue", "Change of colour beyond what a shadow on the long-term background would give", _ROOT),
    Column("fixed", "Luma less that of the long-term background if the camera had never moved", _ROOT),
    Column("epipolar", "How far the flow leaves its epipolar line, which parallax never does", "root of 1/24 pixel"),
    Column("camera", "The camera's own motion here", "root of 1/8 pixel a step"),
)
"""The int8 planes in order. A root is 7.9 times the signed square root, so that faint and strong values both register.

New planes go at the end: a proposer reads as many of the first planes as it was trained on.
"""
PLANES = names_of(PLANE_TABLE)
Plane = indices_of(PLANES)
"""Each plane's index by name."""
_COUNT = len(PLANES)
_SPAN = np.arange(-255, 256)
_ROOTS = np.rint(np.sign(_SPAN) * np.sqrt(np.abs(_SPAN)) * 7.9).astype(np.int8)
_FLOW_SCALE, _CAMERA_SCALE = 24, 8
BLACK_OFFSET = 8
"""Added to luma before it is divided or scaled, so that noise near black does not look like a change of light."""


@njit(inline="always")
def _root(value: int) -> int:
    """The stored form of a value from -255 to 255."""
    return _ROOTS[np.uint64(255 + value)]


@njit(inline="always")
def _clipped_root(value: float) -> int:
    return _ROOTS[np.uint64(min(510, max(0, int(255.5 + value))))]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def stack_planes(
    frame: np.ndarray,
    long: np.ndarray,
    history: np.ndarray,
    gain: float,
    fixed: np.ndarray,
    short: np.ndarray,
    spread: np.ndarray,
    neighbours: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    flow: np.ndarray,
) -> np.ndarray:
    """The planes of a frame as int8 (height, width, planes), with those of a moving camera left at 0.

    Args:
        frame: uint8 YCrCb, as are the backgrounds `long` and `short`, aligned with it.
        history: As in `Background`, aligned. Its lumas are yet to be scaled by `gain`.
        fixed: The long-term background, not aligned.
        spread: uint8 (height, width).
        neighbours: Aligned lumas: a step before and after, then a stride before and after.
        flow: float32 (height, width, 2), in pixels a step.
    """
    height, width = spread.shape
    planes = np.zeros((height, width, _COUNT), np.int8)
    lit = np.minimum(np.maximum((np.arange(256) + BLACK_OFFSET) * gain - BLACK_OFFSET + 0.5, 0), 255).astype(np.int64)
    reciprocal = 1024 // (np.arange(256) + BLACK_OFFSET)
    before, after, long_before, long_after = neighbours
    for y in range(height):
        for x in range(width):
            luma, red, blue = np.int64(frame[y, x, 0]), np.int64(frame[y, x, 1]), np.int64(frame[y, x, 2])
            usual, usual_red, usual_blue = np.int64(long[y, x, 0]), np.int64(long[y, x, 1]), np.int64(long[y, x, 2])
            planes[y, x, Plane.luma.value] = luma - 128
            planes[y, x, Plane.background.value] = usual - 128
            planes[y, x, Plane.long.value] = _root(luma - usual)
            planes[y, x, Plane.long_chroma.value] = _root(min(255, abs(red - usual_red) + abs(blue - usual_blue)))
            planes[y, x, Plane.unrest.value] = _root(history[y, x, 0])
            planes[y, x, Plane.early.value] = _root(luma - lit[history[y, x, 1]])
            planes[y, x, Plane.late.value] = _root(luma - lit[history[y, x, 2]])
            planes[y, x, Plane.short.value] = _root(luma - short[y, x, 0])
            recent = abs(red - short[y, x, 1]) + abs(blue - short[y, x, 2])
            planes[y, x, Plane.short_chroma.value] = _root(min(255, recent))
            planes[y, x, Plane.spread.value] = _root(spread[y, x])
            planes[y, x, Plane.before.value] = _root(luma - before[y, x])
            planes[y, x, Plane.after.value] = _root(luma - after[y, x])
            planes[y, x, Plane.long_before.value] = _root(luma - long_before[y, x])
            planes[y, x, Plane.long_after.value] = _root(luma - long_after[y, x])
            planes[y, x, Plane.flow_x.value] = _clipped_root(_FLOW_SCALE * flow[y, x, 0])
            planes[y, x, Plane.flow_y.value] = _clipped_root(_FLOW_SCALE * flow[y, x, 1])
            planes[y, x, Plane.red.value], planes[y, x, Plane.blue.value] = red - 128, blue - 128
            shade = min(2048, (luma + BLACK_OFFSET) * reciprocal[long[y, x, 0]])  # In 1024ths; it scales chroma too.
            off_red, off_blue = (
                red - 128 - ((usual_red - 128) * shade >> 10),
                blue - 128 - ((usual_blue - 128) * shade >> 10),
            )
            planes[y, x, Plane.hue.value] = _root(min(255, abs(off_red) + abs(off_blue)))
            planes[y, x, Plane.fixed.value] = _root(luma - lit[fixed[y, x, 0]])
    return planes


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def add_camera_planes(
    planes: np.ndarray, flow: np.ndarray, affine: np.ndarray, fundamental: np.ndarray, steps: float
) -> None:
    """Fill the planes `camera` and `epipolar`.

    `flow` was measured against the frame `steps` away, which `affine` maps to. `fundamental` relates a pixel to where
    that flow takes it, or is all zeros.
    """
    for y in range(planes.shape[0]):
        for x in range(planes.shape[1]):
            shift_x = affine[0, 0] * x + affine[0, 1] * y + affine[0, 2] - x
            shift_y = affine[1, 0] * x + affine[1, 1] * y + affine[1, 2] - y
            speed = np.sqrt(shift_x * shift_x + shift_y * shift_y) / abs(steps)
            planes[y, x, Plane.camera.value] = _clipped_root(_CAMERA_SCALE * speed)
            a = fundamental[0, 0] * x + fundamental[0, 1] * y + fundamental[0, 2]
            b = fundamental[1, 0] * x + fundamental[1, 1] * y + fundamental[1, 2]
            c = fundamental[2, 0] * x + fundamental[2, 1] * y + fundamental[2, 2]
            off = a * (x + steps * flow[y, x, 0]) + b * (y + steps * flow[y, x, 1]) + c
            distance = min(abs(off) / np.sqrt(a * a + b * b + 1e-24), 255.0)
            planes[y, x, Plane.epipolar.value] = _clipped_root(_FLOW_SCALE * distance)
