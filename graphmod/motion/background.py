"""What a scene looks like with nothing in it, estimated from frames spread over time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit
from scipy.sparse.csgraph import connected_components

from graphmod.instances import components, draw_mask
from graphmod.motion.camera import align, landmarks, warp

SAMPLES = 48
"""Frames that a background is built from."""
_ALIKE = 30
"""Colours closer than this, summed over Y, Cr and Cb, count as the same surface."""
_LEAST_SAMPLES = 5
"""A view that fewer samples show is not a lasting one."""
_SAME_VIEW = 0.55
"""Two frames show one view if this share of their pixels agrees on a gain."""
_END_SAMPLES, _MARGIN = 3, 6
"""Samples that show a video's first or last moments, and pixels around a standing object that go with it."""
RESTLESS = 50
"""A background whose median unrest is above this never settled: the camera probably moved all the time."""


@dataclass(frozen=True)
class Background:
    """One view of a scene. Both images are uint8 of shape (height, width, 3)."""

    colour: np.ndarray
    """The commonest YCrCb colour of each pixel."""
    history: np.ndarray
    """Each pixel's unrest, and its luma early and late. Those two show an object that stays most of the time."""


Standing = Callable[[np.ndarray, Background], np.ndarray]
"""Gives the boolean mask of the objects that stand in a YCrCb picture, but not in a background."""


def luma(ycc: np.ndarray) -> np.ndarray:
    return cv2.extractChannel(ycc, 0)


def thumbnail(grey: np.ndarray) -> np.ndarray:
    """Log brightness on a coarse grid, flattened."""
    return np.log(cv2.resize(grey, (32, 24), interpolation=cv2.INTER_LINEAR).ravel() + np.float32(8))


def match_gain(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """For two thumbnails, the gain from `second` to `first` that most pixels agree on, and the share that do."""
    ratio = first - second
    votes = np.bincount(np.clip(ratio * 40 + 40.5, 0, 80).astype(np.intp), minlength=81)
    peak = (np.convolve(votes, (1, 2, 3, 2, 1), "same").argmax() - 40) / 40
    near = ratio[np.abs(ratio - peak) < 0.08]
    return float(np.exp(near.mean())) if len(near) else 1.0, len(near) / len(ratio)


def relit(image: np.ndarray, gain: float) -> np.ndarray:
    """A YCrCb image with its luma scaled by a gain from `match_gain`."""
    if abs(gain - 1) < 0.01:
        return image
    return cv2.transform(image, np.array([[gain, 0, 0, 8 * (gain - 1)], [0, 1, 0, 0], [0, 0, 1, 0]]))


def sort_pixels(images: Sequence[np.ndarray]) -> list[np.ndarray]:
    """A few images sorted pixel by pixel, by an exchange network."""
    ordered = list(images)
    for turn in range(len(ordered)):
        for low in range(turn % 2, len(ordered) - 1, 2):
            pair = ordered[low], ordered[low + 1]
            ordered[low], ordered[low + 1] = cv2.min(*pair), cv2.max(*pair)
    return ordered


def find_backgrounds(
    samples: Sequence[np.ndarray], previous: Sequence[Background] = (), standing: Standing | None = None
) -> list[Background]:
    """One background for each lasting view among YCrCb samples in time order. A cut or a lamp starts another view.

    The commonest colour holds whatever stayed longest, even an object. Given `standing`, such an object gives way to
    the ground that the first or last samples show there, or else the `previous` stretch's backgrounds. So an arrival
    stays foreground however long it stands, and a departure leaves no ghost.
    """
    thumbs = [thumbnail(cv2.blur(luma(sample), (9, 9))) for sample in samples]
    alike = np.zeros((len(samples),) * 2, bool)
    for first, second in zip(*np.triu_indices(len(samples), 1), strict=True):
        alike[first, second] = match_gain(thumbs[first], thumbs[second])[1] > _SAME_VIEW
    _, groups = connected_components(alike, directed=False)
    lasting = [group for group in np.unique(groups) if np.count_nonzero(groups == group) >= _LEAST_SAMPLES]
    if len(lasting) < 2 or np.isin(groups, lasting).mean() < 0.75:
        return [_background(samples, previous, standing)]
    views = ([samples[at] for at in np.flatnonzero(groups == group).tolist()] for group in lasting)
    return [_background(view, previous, standing) for view in views]


def _background(samples: Sequence[np.ndarray], previous: Sequence[Background], standing: Standing | None) -> Background:
    rough = sort_pixels([luma(sample) for sample in samples[:: max(1, len(samples) // 11)]])
    median = rough[len(rough) // 2]
    # A shaking camera blurs the median too much to align with, so the sample nearest to it stands in.
    guide = min(map(luma, samples), key=lambda grey: cv2.mean(cv2.min(cv2.absdiff(grey, median), _ALIKE))[0])
    points, thumb = landmarks(guide), thumbnail(median)
    steady = [warp(sample, align(guide, luma(sample), points).affine) for sample in samples]
    steady = [relit(sample, match_gain(thumb, thumbnail(luma(sample)))[0]) for sample in steady]
    colour, unrest = commonest(np.ascontiguousarray(np.stack(steady).transpose(1, 0, 3, 2)))
    ends = (sort_pixels(end)[len(end) // 2] for end in (steady[:_END_SAMPLES], steady[-_END_SAMPLES:]))
    # An end that shows another view, as before a zoom, would make all that is parked look as if it had arrived.
    own = thumbnail(luma(colour))
    early, late = (end if match_gain(own, thumbnail(luma(end)))[1] > _SAME_VIEW else colour for end in ends)
    history = cv2.merge([unrest, luma(early), luma(late)])
    if standing and np.median(unrest) <= RESTLESS:
        matches = ((match_gain(thumb, thumbnail(luma(old.colour))), old.colour) for old in previous)
        for other in (early, late, *(relit(old, gain) for (gain, share), old in matches if share > _SAME_VIEW)):
            colour = _cleared(colour, other, unrest, standing)
    return Background(colour, history)


def _cleared(colour: np.ndarray, other: np.ndarray, unrest: np.ndarray, standing: Standing) -> np.ndarray:
    """`colour` with the objects that stand in it, but not in `other`, painted over from `other`.

    A mistake would last, so it takes three witnesses: `standing` finds an object in `colour`, finds none there in
    `other`, and the outline is sharper in `colour`.
    """

    def objects(picture: np.ndarray, ground: np.ndarray) -> np.ndarray:
        return standing(picture, Background(ground, cv2.merge([unrest, luma(ground), luma(ground)])))

    differs = cv2.transform(cv2.absdiff(colour, other), np.ones((1, 3))) > _ALIKE
    if not cv2.erode(differs.view(np.uint8), None).any() or not (found := components(objects(colour, other))):
        return colour
    opposed, kept = objects(other, colour), []
    own_edges, other_edges = (cv2.morphologyEx(one, cv2.MORPH_GRADIENT, None).sum(2) for one in (colour, other))
    for one in found:
        outline = cv2.morphologyEx(draw_mask([one], differs.shape), cv2.MORPH_GRADIENT, None) > 0
        if opposed[one.window][one.mask].mean() < 0.25 and own_edges[outline].sum() > other_edges[outline].sum():
            kept.append(one)
    # The margin takes in what the network missed of the outline, and the nearest of its shadow.
    return cv2.copyTo(other, cv2.dilate(draw_mask(kept, differs.shape), None, iterations=_MARGIN), colour.copy())


@njit(cache=True, nogil=True)
def commonest(stack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's mean colour around its medoid, and four times its mean capped distance from that medoid.

    `stack` is uint8 (height, samples, 3, width). Unlike a median, this survives a pixel that is covered most of the
    time by things of different colours.
    """
    height, count, _, width = stack.shape
    colour, unrest = np.empty((height, width, 3), np.uint8), np.empty((height, width), np.uint8)
    cost = np.empty((count, width), np.int32)
    for y in range(height):
        row = stack[y].astype(np.int16)
        cost[:] = 0
        for i in range(count):
            a0, a1, a2, total = row[i, 0], row[i, 1], row[i, 2], cost[i]
            for j in range(count):
                b0, b1, b2 = row[j, 0], row[j, 1], row[j, 2]
                for x in range(width):
                    apart = np.int16(abs(np.int16(a0[x] - b0[x])) + abs(np.int16(a1[x] - b1[x])))
                    total[x] += min(np.int16(apart + abs(np.int16(a2[x] - b2[x]))), np.int16(_ALIKE))
        for x in range(width):
            best = np.argmin(cost[:, x])
            s0 = s1 = s2 = members = 0
            for j in range(count):
                c0, c1, c2 = row[j, 0, x], row[j, 1, x], row[j, 2, x]
                if abs(c0 - row[best, 0, x]) + abs(c1 - row[best, 1, x]) + abs(c2 - row[best, 2, x]) < _ALIKE:
                    s0, s1, s2, members = s0 + c0, s1 + c1, s2 + c2, members + 1
            colour[y, x, 0] = (s0 + members // 2) // members
            colour[y, x, 1] = (s1 + members // 2) // members
            colour[y, x, 2] = (s2 + members // 2) // members
            unrest[y, x] = 4 * cost[best, x] // count
    return colour, unrest
