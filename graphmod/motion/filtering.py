"""Steady the proposer's logits over time, where the whole picture changes and one frame's evidence is weak.

A recursive filter runs forwards and backwards along the optical flow, and the two are averaged. It leans less on a
neighbouring frame where that does not look the same after warping.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from graphmod.motion.clip import Motion
from graphmod.motion.planes import Plane

LOGIT_CAP = 6.0
"""So that one very sure frame cannot outvote its neighbours."""
_CARRIED = 0.8
"""The share of a pixel's estimate that comes from the frames before it, where they look the same."""
_MISMATCH = 12
"""The difference in luma that halves that share."""
_BLOCK, _AHEAD = 16, 8
"""The backward pass serves that many frames at once, and starts that many beyond them."""


def filtered(motions: Iterable[Motion]) -> Iterator[Motion]:
    """The same frames with steadier logits. Those whose cues are not `busy` pass through as they are."""
    waiting: list[tuple[Motion, np.ndarray]] = []
    for motion in motions:
        if not motion.cues.busy:
            yield from _settled(waiting, len(waiting))
            waiting = []
            yield motion
            continue
        waiting.append((motion, _carried(motion, *waiting[-1], forwards=True) if waiting else _capped(motion)))
        if len(waiting) == _BLOCK + _AHEAD:
            yield from _settled(waiting, _BLOCK)
            del waiting[:_BLOCK]
    yield from _settled(waiting, len(waiting))


def _settled(waiting: Sequence[tuple[Motion, np.ndarray]], count: int) -> list[Motion]:
    """The first `count` of some consecutive frames, each given with its forward estimate."""
    later: tuple[Motion, np.ndarray] | None = None
    found = []
    for motion, forward in reversed(waiting):
        later = motion, _carried(motion, *later, forwards=False) if later else _capped(motion)
        found.append(replace(motion, logits=(forward + later[1]) / 2))
    return found[::-1][:count]


def _capped(motion: Motion) -> np.ndarray:
    return np.clip(motion.logits, -LOGIT_CAP, LOGIT_CAP)


def _carried(motion: Motion, neighbour: Motion, estimate: np.ndarray, forwards: bool) -> np.ndarray:
    """A frame's logits blended with the `estimate` of the frame before it, or else after it."""
    camera = np.linalg.inv(neighbour.cues.camera) if forwards else motion.cues.camera
    own = cv2.scaleAdd(motion.cues.flow, (-1 if forwards else 1) / motion.cues.step, _grid(motion.logits.shape))
    where = cv2.transform(own, camera[:2])
    luma, other = (cv2.extractChannel(one.cues.planes, Plane.luma).view(np.uint8) ^ 128 for one in (motion, neighbour))
    seen, carried = (
        cv2.remap(image, where, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE) for image in (other, estimate)
    )
    shares = (_CARRIED / (1 + (np.arange(256) / _MISMATCH) ** 2)).astype(np.float32)
    logits = _capped(motion)
    return logits + cv2.LUT(cv2.blur(cv2.absdiff(seen, luma), (5, 5)), shares) * (carried - logits)


@cache
def _grid(size: tuple[int, int]) -> np.ndarray:
    return np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in size[::-1])))
