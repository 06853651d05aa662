"""Measure the invariant features of a frame's instances. `columns.py` says what each means."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numba import njit

from graphmod.columns import indices_of
from graphmod.features.columns import EVIDENCE, STORED_COLUMNS
from graphmod.instances import MOVERS, REMAINDER, UNNAMED, Instance
from graphmod.motion.clip import Motion
from graphmod.motion.filtering import LOGIT_CAP
from graphmod.motion.planes import BLACK_OFFSET, Plane
from graphmod.video.frames import Size

At = indices_of(STORED_COLUMNS)
"""Each column's index by name. The evidence comes first, so its sums use the same indices."""
_CUES = len(EVIDENCE)
_RING, _OUTLINE = 1, 2
"""Zones around a mask, whose own zone is 3."""
_LUMA = 128.0 + BLACK_OFFSET
"""Added to a luma plane, this gives a brightness that is safe to divide by."""


def invariant_features(instances: Sequence[Instance], motion: Motion, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """float32 features (instances, len(STORED_COLUMNS)) for a frame of `size`, and how far each goes by the next frame.

    That is (instances, 4) pixels: x and y from the camera's motion, then x and y of its own.
    """
    features = np.zeros((len(instances), len(STORED_COLUMNS)), np.float32)
    steps = np.zeros((len(instances), 4), np.float32)
    if not instances:
        return features, steps
    cues, logits, (height, width) = motion.cues, motion.logits, motion.logits.shape
    overall, scale = _frame_means(cues.planes, logits), np.array([size[1] / width, size[0] / height] * 2)
    for row, step, given in zip(features, steps, instances, strict=True):
        instance = given.rescaled(size, (height, width))
        (left, top, right, bottom), area = instance.box, instance.area
        ring = 3 + int(area**0.5 / 8)
        box = max(0, left - ring), max(0, top - ring), min(width, right + ring), min(height, bottom + ring)
        mask = instance.within(box).view(np.uint8)
        zones = mask + cv2.dilate(mask, None) + cv2.dilate(mask, None, iterations=ring)
        flow_x, flow_y, outline = _measure(zones, *box[:2], cues.planes, logits, cues.flow, overall, row)
        x, y = (left + right) / 2, (top + bottom) / 2
        camera_x, camera_y = (cues.camera[:2] @ (x, y, 1)).tolist()
        step[:] = scale * (camera_x - x, camera_y - y, flow_x / cues.step, flow_y / cues.step)
        row[At.size] = math.log(area / (height * width))
        row[At.fill] = area / instance.mask.size
        row[At.aspect] = math.log((right - left) / (bottom - top))
        row[At.roundness] = math.log(area**0.5 / outline)
        row[At.at_border] = left < 2 or top < 2 or right > width - 2 or bottom > height - 2
        row[At.camera_speed] = math.log1p(math.hypot(camera_x - x, camera_y - y) * cues.step)
        row[At.score] = given.score
        row[At.named] = given.category not in ("", UNNAMED, REMAINDER)
        row[At.mover] = given.category in MOVERS
        row[At.unnamed] = given.category == UNNAMED
        row[At.remainder] = given.category == REMAINDER
        row[At.crowd] = math.log(len(instances))
        appearance = _pooled(motion.appearance, instance.mask, left, top, height, width)
        row[At.looks], row[At.embedding_0 :] = appearance[0], appearance[1:]
    return features, steps


@njit(cache=True, nogil=True)
def _pooled(grid: np.ndarray, mask: np.ndarray, left: int, top: int, height: int, width: int) -> np.ndarray:
    """The mean over a mask of a coarse (rows, columns, channels) grid that spans a frame of this height and width."""
    total, count, skip = np.zeros(grid.shape[2]), 0, 1 + min(mask.shape[0], mask.shape[1]) // 12
    for y in range(mask.shape[0]):
        for x in range(y % skip, mask.shape[1], skip):
            if mask[y, x]:
                cell = grid[(top + y) * grid.shape[0] // height, (left + x) * grid.shape[1] // width]
                for channel in range(len(total)):
                    total[channel] += cell[channel]
                count += 1
    return total / max(count, 1)


@njit(inline="always")
def _add_evidence(pixel: np.ndarray, logit: float, sums: np.ndarray) -> None:
    """Add one pixel's planes to the sums of `EVIDENCE`."""
    early, late = abs(pixel[Plane.early.value]), abs(pixel[Plane.late.value])
    sums[At.probability.value] += min(max(64 + 16 * logit, 0), 128)
    sums[At.long.value] += abs(pixel[Plane.long.value])
    sums[At.long_chroma.value] += pixel[Plane.long_chroma.value]
    sums[At.unrest.value] += pixel[Plane.unrest.value]
    sums[At.both_ends.value] += min(early, late)
    sums[At.either_end.value] += max(early, late)
    sums[At.short.value] += abs(pixel[Plane.short.value])
    sums[At.short_chroma.value] += pixel[Plane.short_chroma.value]
    sums[At.spread.value] += pixel[Plane.spread.value]
    sums[At.flicker.value] += min(abs(pixel[Plane.before.value]), abs(pixel[Plane.after.value]))
    sums[At.change.value] += min(abs(pixel[Plane.long_before.value]), abs(pixel[Plane.long_after.value]))
    sums[At.flow.value] += max(abs(pixel[Plane.flow_x.value]), abs(pixel[Plane.flow_y.value]))


@njit(inline="always")
def _gradient(planes: np.ndarray, y: int, x: int, plane: int) -> int:
    up, down, west, east = (
        max(y - 1, 0),
        min(y + 1, planes.shape[0] - 1),
        max(x - 1, 0),
        min(x + 1, planes.shape[1] - 1),
    )
    return abs(planes[down, x, plane] - planes[up, x, plane]) + abs(planes[y, east, plane] - planes[y, west, plane])


@njit(cache=True, nogil=True)
def _frame_means(planes: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """The evidence over the whole frame, from every sixth pixel each way."""
    sums, count = np.zeros(_CUES), 0
    for y in range(2, logits.shape[0], 6):
        for x in range(2, logits.shape[1], 6):
            _add_evidence(planes[y, x], logits[y, x], sums)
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
    """Fill the columns that come from pixels. Returns the mask's mean flow in x and y, and its outline's length.

    Small constants added before a division or a logarithm stand for the noise, below which a ratio means nothing.
    """
    inside, ring = np.zeros(_CUES), np.zeros(_CUES)
    area = around = outline = likely = sure = possible = red = blue = hue = epipolar = ring_epipolar = 0
    total_logit = ring_logit = darker = ring_luma = u = v = speed = ring_u = ring_v = 0.0
    f = b = ff = bb = fb = 0.0  # Sums of the frame's and the background's lumas, and of their products.
    edge = background_edge = detail = background_detail = 0.0
    peak = -LOGIT_CAP
    for row in range(zones.shape[0]):
        for column in range(zones.shape[1]):
            zone, y, x = zones[row, column], top + row, left + column
            pixel, logit = planes[y, x], logits[y, x]
            if zone == _RING:
                _add_evidence(pixel, logit, ring)
                around, ring_luma = around + 1, ring_luma + pixel[Plane.luma.value] + _LUMA
                ring_u, ring_v = ring_u + flow[y, x, 0], ring_v + flow[y, x, 1]
                ring_logit, ring_epipolar = (
                    ring_logit + max(logit, -LOGIT_CAP),
                    ring_epipolar + pixel[Plane.epipolar.value],
                )
            elif zone > _RING:
                seen, known = _gradient(planes, y, x, Plane.luma.value), _gradient(planes, y, x, Plane.background.value)
                if zone == _OUTLINE:
                    outline, edge, background_edge = outline + 1, edge + seen, background_edge + known
                    continue
                _add_evidence(pixel, logit, inside)
                area, detail, background_detail = area + 1, detail + seen, background_detail + known
                now, usual = pixel[Plane.luma.value] + _LUMA, pixel[Plane.background.value] + _LUMA
                likely, sure, possible = likely + (logit > 0), sure + (logit > 2), possible + (logit > -2)
                total_logit, peak = total_logit + min(max(logit, -8), 8), max(peak, logit)
                darker += now < usual
                f, b, ff, bb, fb = f + now, b + usual, ff + now * now, bb + usual * usual, fb + now * usual
                u, v = u + flow[y, x, 0], v + flow[y, x, 1]
                speed += abs(flow[y, x, 0]) + abs(flow[y, x, 1])
                red, blue = red + pixel[Plane.red.value], blue + pixel[Plane.blue.value]
                hue, epipolar = hue + pixel[Plane.hue.value], epipolar + pixel[Plane.epipolar.value]
    around, outline = max(around, 1), max(outline, 1)
    for at in range(_CUES):
        out[at] = inside[at] / area / 32
        out[At.probability_over_ring.value + at] = np.log((inside[at] / area + 3) / (ring[at] / around + 3))
        out[At.probability_over_frame.value + at] = np.log((inside[at] / area + 3) / (overall[at] + 3))
    out[At.logit.value] = total_logit / area
    out[At.share_likely.value] = likely / area
    out[At.share_sure.value] = sure / area
    out[At.share_possible.value] = possible / area
    out[At.darker.value] = darker / area
    out[At.gain_spread.value] = max(0, 1 - fb * fb / (ff * bb)) ** 0.25
    out[At.likeness.value] = (fb - f * b / area) / np.sqrt((ff - f * f / area + area) * (bb - b * b / area + area))
    out[At.outline.value] = np.log1p(edge / outline)
    out[At.outline_over_background.value] = np.log((edge / outline + 2) / (background_edge / outline + 2))
    out[At.detail_over_background.value] = np.log((detail / area + 2) / (background_detail / area + 2))
    out[At.contrast.value] = np.log1p(abs(f / area - ring_luma / around))
    out[At.flow_apart.value] = np.log(0.05 + np.hypot(u / area - ring_u / around, v / area - ring_v / around))
    out[At.flow_coherence.value] = (abs(u) + abs(v)) / (speed + 0.05 * area)
    out[At.peak_logit.value] = min(peak, LOGIT_CAP)
    out[At.hue.value] = hue / area / 32
    out[At.epipolar.value] = np.log((epipolar / area + 3) / (ring_epipolar / around + 3))
    out[At.ring_logit.value] = ring_logit / around
    out[At.mean_luma.value] = (f / area - _LUMA) / 16
    out[At.mean_red.value], out[At.mean_blue.value] = red / area / 16, blue / area / 16
    return u / area, v / area, outline
