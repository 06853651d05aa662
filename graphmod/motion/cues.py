"""Per-pixel evidence of movement, with the camera's own motion taken out.

Every few frames is an anchor. The camera is measured between anchors and from each frame to its anchor, and each
anchor gets a short-term background: the median of the anchors around it. The cues compare each frame with both
that background and the long-term background.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar

import cv2
import numpy as np
from numba import njit

from graphmod.motion.background import Background, luma, match, middle, relit, thumbnail
from graphmod.motion.camera import IDENTITY, Alignment, align, inverse, is_still, landmarks, warp
from graphmod.video.frames import Size

PLANES = (
    *("luma", "background", "long", "long_chroma", "unrest", "early", "late"),
    *("short", "short_chroma", "spread", "before", "after", "long_before", "long_after", "flow_x", "flow_y"),
)
"""The int8 planes of `Cues.planes`. Differences are signed square roots, so faint and strong ones both register."""
WORKING_PIXELS = 100_000
REACH = 4
"""Anchors on each side that make a short-term background."""
_ROOT = np.rint(np.sign(np.arange(-255, 256)) * np.sqrt(np.abs(np.arange(-255, 256))) * 7.9).astype(np.int8)


def working_size(size: Size, pixels: int = WORKING_PIXELS) -> Size:
    """The size at which cues are computed: large frames shrink, and sides are even and at least 64 pixels."""
    scale = min(1.0, (pixels / (size[0] * size[1])) ** 0.5)
    return max(64, 2 * round(size[0] * scale / 2)), max(64, 2 * round(size[1] * scale / 2))


def frame_gap(rate: float) -> int:
    """How many frames make one step of about 1/30 s, so that cues mean the same in high-speed footage."""
    return int(np.clip(round(rate / 30), 1, 8))


def margin(gap: int) -> int:
    """How many frames on each side of a frame its cues may look at."""
    return 4 * gap * (REACH + 1)


@dataclass(frozen=True)
class Cues:
    planes: np.ndarray
    """int8 (height, width, len(PLANES))."""
    flow: np.ndarray
    """float32 (height, width, 2): pixels a step that are left after the camera's motion."""
    camera: np.ndarray
    """The 3x3 matrix from this frame's pixels to the next frame's."""
    gap: int
    """Frames in a step."""


T = TypeVar("T")


def _remembered(method: Callable[[Any, int], T]) -> Callable[[Any, int], T]:
    """Keep a method's latest results in its object's `_memo`, so that they are freed with the object."""

    @wraps(method)
    def recall(self: Any, index: int) -> T:
        results = self._memo.setdefault(method.__name__, {})
        if index not in results:
            if len(results) > 48:
                del results[next(iter(results))]
            results[index] = method(self, index)
        return results[index]

    return recall


class CueMaker:
    """Makes the cues of any frame in `span`, fastest in rising order. `frame` gives YCrCb frames by index."""

    def __init__(
        self, frame: Callable[[int], np.ndarray], span: range, backgrounds: Sequence[Background], gap: int = 1
    ) -> None:
        self._frame, self._span, self._backgrounds, self._gap, self._stride = frame, span, backgrounds, gap, 4 * gap
        self._anchors = range(-(-span.start // self._stride) * self._stride, span.stop, self._stride)
        self._thumbs = [thumbnail(luma(background.colour)) for background in backgrounds]
        self._restless = [np.median(background.history[::4, ::4, 0]) > 50 for background in backgrounds]
        self._dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._dis.setFinestScale(1)
        self._dis.setPatchStride(6)
        self._memo: dict[str, dict[int, Any]] = {}

    def __call__(self, index: int) -> Cues:
        frame, grey, anchor = self._frame(index), self._grey(index), self._anchor(index)
        to_anchor = self.affine(index, anchor)
        short, spread = (warp(image, to_anchor) for image in self._short(anchor))
        which, background, to_background = self._long(anchor)
        if len(self._backgrounds) > 1 and (own := self._nearest_background(index)) != which:
            background, to_background, to_anchor = self._backgrounds[own], IDENTITY, IDENTITY
        thumb = thumbnail(grey)
        long = warp(background.colour, to_background @ to_anchor, frame)
        gain = match(thumb, thumbnail(luma(long)))[0]
        long, short = relit(long, gain), relit(short, match(thumb, thumbnail(luma(short)))[0])
        others = [self._neighbour(index, steps) for steps in (-1, 1, -4, 4)]
        steps = 2 if index + 2 * self._gap in self._span else -2
        flow = self._dis.calc(grey, self._neighbour(index, steps), None) * np.float32(1 / steps)
        if not is_still(
            ahead := self.affine(index, min(max(index + steps * self._gap, self._span[0]), self._span[-1]))
        ):
            flow *= warp(np.ones_like(grey), ahead, np.zeros_like(grey))[..., None]  # Unknown where out of view.
        history = warp(background.history, to_background @ to_anchor)
        planes = _stack(frame, long, history, gain, short, spread, *others, flow, _ROOT)
        return Cues(planes, flow, self.affine(index, min(index + 1, self._span[-1])), self._gap)

    def affine(self, source: int, target: int) -> np.ndarray:
        """The 3x3 matrix from pixels of one frame to a nearby one."""
        start, end = self._anchor(source), self._anchor(target)
        chain: np.ndarray = IDENTITY
        for anchor in range(min(start, end), max(start, end), self._stride):
            chain = self._step(anchor).affine @ chain
        chain = chain if start <= end else inverse(chain)
        return self._pose(target) @ chain @ inverse(self._pose(source))

    def _neighbour(self, index: int, steps: int) -> np.ndarray:
        """The luma of a frame some steps away, aligned with this one. Past either end, that of the other side."""
        other = index + steps * self._gap
        other = other if other in self._span else index - steps * self._gap
        other = other if other in self._span else index
        return warp(self._grey(other), self.affine(index, other), self._grey(index))

    def _anchor(self, index: int) -> int:
        nearest = (index + self._stride // 2) // self._stride * self._stride
        return min(max(nearest, self._anchors[0]), self._anchors[-1])

    @_remembered
    def _grey(self, index: int) -> np.ndarray:
        return luma(self._frame(index))

    @_remembered
    def _points(self, anchor: int) -> np.ndarray:
        return landmarks(self._grey(anchor))

    @_remembered
    def _step(self, anchor: int) -> Alignment:
        return align(self._grey(anchor), self._grey(anchor + self._stride), self._points(anchor))

    @_remembered
    def _pose(self, index: int) -> np.ndarray:
        anchor = self._anchor(index)
        return (
            IDENTITY if index == anchor else align(self._grey(anchor), self._grey(index), self._points(anchor)).affine
        )

    @_remembered
    def _short(self, anchor: int) -> tuple[np.ndarray, np.ndarray]:
        """The median of the anchors around one, and the luma's range between their quartiles."""
        frame, window = self._frame(anchor), self._window(anchor)
        blanks = np.zeros_like(frame), np.full_like(frame, 255)  # Out of view in turn black and white: they cancel.
        ordered = middle([warp(self._frame(i), self.affine(anchor, i), blanks[n % 2]) for n, i in enumerate(window)])
        quarter = len(ordered) // 4
        return ordered[len(ordered) // 2], luma(cv2.subtract(ordered[-1 - quarter], ordered[quarter]))

    @_remembered
    def _long(self, anchor: int) -> tuple[int, Background, np.ndarray]:
        """Which background an anchor shows, what to use for it, and the affine to its pixels.

        Where neighbouring anchors align far better than the background does, the camera has left the background behind,
        and the short-term background stands in. A large stopped object also lowers that support, so
        the bar is low unless the camera is displaced or the background never settled.
        """
        which, grey = self._nearest_background(anchor), self._grey(anchor)
        affine, support = align(grey, luma(self._backgrounds[which].colour), self._points(anchor))
        near = [at for at in (anchor - self._stride, anchor) if at in self._anchors[:-1]]
        steady = max((self._step(at).support for at in near), default=0)
        needed = 0.7 if self._restless[which] else 0.25 if affine is IDENTITY else 0.55
        if steady < 0.4 or support > needed * steady:
            return which, self._backgrounds[which], affine
        short, spread = self._short(anchor)
        window = self._window(anchor)
        ends = (warp(self._grey(end), self.affine(anchor, end), luma(short)) for end in (window[0], window[-1]))
        return which, Background(short, cv2.merge([cv2.min(cv2.add(spread, spread), 120), *ends])), IDENTITY

    def _window(self, anchor: int) -> range:
        at = self._anchors.index(anchor)
        return self._anchors[max(0, at - REACH) : at + REACH + 1]

    def _nearest_background(self, index: int) -> int:
        thumb = thumbnail(self._grey(index))
        return int(np.argmax([match(thumb, other)[1] for other in self._thumbs]))


@njit(cache=True, nogil=True)
def _stack(
    frame: np.ndarray,
    long: np.ndarray,
    history: np.ndarray,
    gain: float,
    short: np.ndarray,
    spread: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    long_before: np.ndarray,
    long_after: np.ndarray,
    flow: np.ndarray,
    root: np.ndarray,
) -> np.ndarray:
    height, width = spread.shape
    planes = np.empty((height, width, 16), np.int8)
    lit = np.minimum(np.maximum((np.arange(256) + 8) * gain - 7.5, 0), 255).astype(np.int64)
    for y in range(height):
        for x in range(width):
            value, red, blue = np.int64(frame[y, x, 0]), np.int64(frame[y, x, 1]), np.int64(frame[y, x, 2])
            at = value + 255
            planes[y, x, 0] = value - 128
            planes[y, x, 1] = np.int64(long[y, x, 0]) - 128
            planes[y, x, 2] = root[np.uint64(at - long[y, x, 0])]
            planes[y, x, 3] = root[np.uint64(255 + min(255, abs(red - long[y, x, 1]) + abs(blue - long[y, x, 2])))]
            planes[y, x, 4] = root[np.uint64(255 + history[y, x, 0])]
            planes[y, x, 5] = root[np.uint64(at - lit[history[y, x, 1]])]
            planes[y, x, 6] = root[np.uint64(at - lit[history[y, x, 2]])]
            planes[y, x, 7] = root[np.uint64(at - short[y, x, 0])]
            planes[y, x, 8] = root[np.uint64(255 + min(255, abs(red - short[y, x, 1]) + abs(blue - short[y, x, 2])))]
            planes[y, x, 9] = root[np.uint64(255 + spread[y, x])]
            planes[y, x, 10] = root[np.uint64(at - before[y, x])]
            planes[y, x, 11] = root[np.uint64(at - after[y, x])]
            planes[y, x, 12] = root[np.uint64(at - long_before[y, x])]
            planes[y, x, 13] = root[np.uint64(at - long_after[y, x])]
            planes[y, x, 14] = root[np.uint64(min(510, max(0, int(255.5 + 24 * flow[y, x, 0]))))]
            planes[y, x, 15] = root[np.uint64(min(510, max(0, int(255.5 + 24 * flow[y, x, 1]))))]
    return planes
