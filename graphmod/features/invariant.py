"""Features that mean the same in any scene: how an instance changes and moves, not what it looks like."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numba import njit

from graphmod.instances import MOVERS, REMAINDER, UNNAMED, Instance
from graphmod.motion.clip import Motion
from graphmod.video.frames import Size

_EVIDENCE = (
    *("chance", "long", "long_chroma", "unrest", "both_ends", "either_end"),
    *("short", "short_chroma", "spread", "flicker", "change", "flow"),
)
NAMES = (
    *(f"{name}{place}" for place in ("", "_over_ring", "_over_frame") for name in _EVIDENCE),
    *("odds", "share_likely", "share_sure", "share_possible", "darker", "gain_spread", "likeness"),
    *("outline", "outline_over_backdrop", "detail_over_backdrop", "contrast", "flow_apart", "flow_coherence"),
    *("size", "fill", "aspect", "roundness", "at_border", "camera_speed", "score", "named", "mover"),
    *("unnamed", "remainder"),
)
"""The columns. A ring is the band just outside the mask."""


def invariant_features(instances: Sequence[Instance], motion: Motion, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """float32 features (instances, len(NAMES)) for a frame of `size`, and how far each instance goes by the next.

    That is (instances, 4) pixels: x and y from the camera's motion, then x and y of its own.
    """
    features, steps = np.zeros((len(instances), len(NAMES)), np.float32), np.zeros((len(instances), 4), np.float32)
    if not instances:
        return features, steps
    cues, (height, width) = motion.cues, motion.logits.shape
    overall, scale = _frame_means(cues.planes, motion.logits), np.array([size[1] / width, size[0] / height] * 2)
    for row, step, given in zip(features, steps, instances, strict=True):
        instance = given.rescaled(size, (height, width))
        (left, top, right, bottom), area = instance.box, instance.area
        reach = 3 + int(area**0.5 / 8)
        box = max(0, left - reach), max(0, top - reach), min(width, right + reach), min(height, bottom + reach)
        mask = instance.within(box).view(np.uint8)
        zones = mask + cv2.dilate(mask, None) + cv2.dilate(mask, None, iterations=reach)
        flow_x, flow_y, outline = _measure(zones, *box[:2], cues.planes, motion.logits, cues.flow, overall, row)
        x, y = (left + right) / 2, (top + bottom) / 2
        camera_x, camera_y = (cues.camera[:2] @ (x, y, 1)).tolist()
        step[:] = scale * (camera_x - x, camera_y - y, flow_x / cues.gap, flow_y / cues.gap)
        row[-11:] = (
            math.log(area / (height * width)),
            area / instance.mask.size,
            math.log((right - left) / (bottom - top)),
            math.log(area**0.5 / outline),
            left < 2 or top < 2 or right > width - 2 or bottom > height - 2,
            math.log1p(math.hypot(camera_x - x, camera_y - y) * cues.gap),
            given.score,
            given.category not in ("", UNNAMED, REMAINDER),
            given.category in MOVERS,
            given.category == UNNAMED,
            given.category == REMAINDER,
        )
    return features, steps


@njit(inline="always")
def _add_evidence(planes: np.ndarray, logits: np.ndarray, y: int, x: int, sums: np.ndarray) -> None:
    sums[0] += min(max(64 + 16 * logits[y, x], 0), 128)
    early, late = abs(planes[y, x, 5]), abs(planes[y, x, 6])
    sums[1] += abs(planes[y, x, 2])
    sums[2] += planes[y, x, 3]
    sums[3] += planes[y, x, 4]
    sums[4] += min(early, late)
    sums[5] += max(early, late)
    sums[6] += abs(planes[y, x, 7])
    sums[7] += planes[y, x, 8]
    sums[8] += planes[y, x, 9]
    sums[9] += min(abs(planes[y, x, 10]), abs(planes[y, x, 11]))
    sums[10] += min(abs(planes[y, x, 12]), abs(planes[y, x, 13]))
    sums[11] += max(abs(planes[y, x, 14]), abs(planes[y, x, 15]))


@njit(cache=True, nogil=True)
def _frame_means(planes: np.ndarray, logits: np.ndarray) -> np.ndarray:
    sums, count = np.zeros(12), 0
    for y in range(2, logits.shape[0], 6):
        for x in range(2, logits.shape[1], 6):
            _add_evidence(planes, logits, y, x, sums)
            count += 1
    return sums / count


@njit(cache=True, nogil=True, error_model="numpy")
def _measure(
    zones: np.ndarray,
    left: int,
    top: int,
    planes: np.ndarray,
    logits: np.ndarray,
    flow: np.ndarray,
    overall: np.ndarray,
    out: np.ndarray,
) -> tuple[float, float, int]:
    """Fill the pixel columns from `zones` (3 mask, 2 just outside, 1 ring). Returns mean flow and outline length."""
    inside, ring, last_y, last_x = np.zeros(12), np.zeros(12), logits.shape[0] - 1, logits.shape[1] - 1
    area = around = outline = likely = sure = possible = 0
    total_logits = darker = ring_luma = u = v = speed = ring_u = ring_v = 0.0
    f = b = ff = bb = fb = edge = background_edge = detail = background_detail = 0.0
    for row in range(zones.shape[0]):
        for column in range(zones.shape[1]):
            zone, y, x = zones[row, column], top + row, left + column
            if zone == 1:
                _add_evidence(planes, logits, y, x, ring)
                around, ring_luma = around + 1, ring_luma + planes[y, x, 0] + 136
                ring_u, ring_v = ring_u + flow[y, x, 0], ring_v + flow[y, x, 1]
            elif zone > 1:
                up, down, west, east = max(y - 1, 0), min(y + 1, last_y), max(x - 1, 0), min(x + 1, last_x)
                seen = abs(planes[down, x, 0] - planes[up, x, 0]) + abs(planes[y, east, 0] - planes[y, west, 0])
                known = abs(planes[down, x, 1] - planes[up, x, 1]) + abs(planes[y, east, 1] - planes[y, west, 1])
                if zone == 2:
                    outline, edge, background_edge = outline + 1, edge + seen, background_edge + known
                    continue
                _add_evidence(planes, logits, y, x, inside)
                area, detail, background_detail = area + 1, detail + seen, background_detail + known
                value, now, usual = logits[y, x], planes[y, x, 0] + 136.0, planes[y, x, 1] + 136.0
                likely, sure, possible = likely + (value > 0), sure + (value > 2), possible + (value > -2)
                total_logits, darker = total_logits + min(max(value, -8), 8), darker + (now < usual)
                f, b, ff, bb, fb = f + now, b + usual, ff + now * now, bb + usual * usual, fb + now * usual
                u, v = u + flow[y, x, 0], v + flow[y, x, 1]
                speed += abs(flow[y, x, 0]) + abs(flow[y, x, 1])
    around, outline = max(around, 1), max(outline, 1)
    for at in range(12):
        out[at] = inside[at] / area / 32
        out[12 + at] = np.log((inside[at] / area + 3) / (ring[at] / around + 3))
        out[24 + at] = np.log((inside[at] / area + 3) / (overall[at] + 3))
    out[36], out[37], out[38], out[39] = total_logits / area, likely / area, sure / area, possible / area
    out[40], out[41] = darker / area, max(0, 1 - fb * fb / (ff * bb)) ** 0.25
    out[42] = (fb - f * b / area) / np.sqrt((ff - f * f / area + area) * (bb - b * b / area + area))
    out[43] = np.log1p(edge / outline)
    out[44] = np.log((edge / outline + 2) / (background_edge / outline + 2))
    out[45] = np.log((detail / area + 2) / (background_detail / area + 2))
    out[46] = np.log1p(abs(f / area - ring_luma / around))
    out[47] = np.log(0.05 + np.hypot(u / area - ring_u / around, v / area - ring_v / around))
    out[48] = (abs(u) + abs(v)) / (speed + 0.05 * area)
    return u / area, v / area, outline
