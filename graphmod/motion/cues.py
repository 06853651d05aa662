"""Per-pixel evidence of movement, with the camera's own motion taken out.

Every few frames is an anchor. The camera is measured between anchors and from each frame to its anchor, and each
anchor gets a short-term background: the median of the anchors around it. The cues compare each frame with that
background, with the long-term one and with its neighbours. `planes.py` lists them.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar

import cv2
import numpy as np

from graphmod.motion.background import RESTLESS, Background, luma, match_gain, relit, sort_pixels, thumbnail
from graphmod.motion.camera import IDENTITY, Alignment, align, epipolar_geometry, inverse, is_still, landmarks, warp
from graphmod.motion.planes import add_camera_planes, stack_planes
from graphmod.video.frames import Size

WORKING_PIXELS = 100_000
"""Larger frames shrink to this. Averaging keeps a speck of three pixels at 1080p well above the noise."""
WINDOW = 4
"""Anchors on each side that make a short-term background."""
_STEP_SECONDS, _STRIDE_SECONDS = 1 / 30, 4 / 30
_PAUSE = 4
"""A neighbour that is this many times later than its place suggests lies beyond a pause in the recording."""
_CHANGED_LEVELS, _CHANGED_SHARE = 20, 0.15
"""A picture has changed if that share of its pixels differs by that many levels."""
_NEAR_SECONDS = 0.11
"""Within this time objects move little, so one frame can speak for another."""


def working_size(size: Size, pixels: int = WORKING_PIXELS) -> Size:
    """The size at which cues are computed: large frames shrink, and sides are even and at least 64 pixels."""
    scale = min(1.0, (pixels / (size[0] * size[1])) ** 0.5)
    return max(64, 2 * round(size[0] * scale / 2)), max(64, 2 * round(size[1] * scale / 2))


@dataclass(frozen=True)
class Spacing:
    """How many frames apart the cues look, so that they span about the same time at any frame rate."""

    rate: float
    """The usual frames a second."""

    @property
    def step(self) -> int:
        """Frames to the nearest neighbours: 1/30 s, or one frame if that is longer."""
        return min(8, max(1, round(self.rate * _STEP_SECONDS)))

    @property
    def stride(self) -> int:
        """Frames between anchors: 4/30 s, or two frames if that is longer."""
        return min(32, max(2, math.ceil(self.rate * _STRIDE_SECONDS - 0.05)))

    @property
    def margin(self) -> int:
        """How many frames on each side of a frame its cues may look at."""
        return self.stride * (WINDOW + 1)


@dataclass(frozen=True)
class Cues:
    planes: np.ndarray
    """int8 (height, width, len(PLANES))."""
    flow: np.ndarray
    """float32 (height, width, 2): pixels a step that are left after the camera's motion."""
    camera: np.ndarray
    """The 3x3 affine from this frame's pixels to the next frame's."""
    step: int
    """Frames in a step."""
    key_frame: np.ndarray
    """A YCrCb frame that looks like this one. Frames that share it share one run of the appearance encoder."""
    busy: bool
    """Whether much of the picture changes within a stride, as under a moving camera, and the next frame is near."""


T = TypeVar("T")
_REMEMBERED = 48


def _remembered(method: Callable[[Any, int], T]) -> Callable[[Any, int], T]:
    """Keep a method's latest results in its object's `_memo`, so that they are freed with the object."""

    @wraps(method)
    def recall(self: Any, index: int) -> T:
        results = self._memo.setdefault(method.__name__, {})
        if index not in results:
            if len(results) > _REMEMBERED:
                del results[next(iter(results))]
            results[index] = method(self, index)
        return results[index]

    return recall


class CueMaker:
    """Makes the cues of any frame in `span`, fastest in rising order.

    Args:
        frame: Gives the working-size YCrCb frame at an index.
        time: Gives its time in seconds.
        span: The indices that may be asked of both.
        backgrounds: One for each of the video's lasting views.
    """

    def __init__(
        self,
        frame: Callable[[int], np.ndarray],
        time: Callable[[int], float],
        span: range,
        backgrounds: Sequence[Background],
        spacing: Spacing,
    ) -> None:
        self._frame, self._time, self._span, self._backgrounds = frame, time, span, backgrounds
        self._spacing, self._stride = spacing, spacing.stride
        self._anchors = range(-(-span.start // self._stride) * self._stride, span.stop, self._stride)
        self._thumbs = [thumbnail(luma(background.colour)) for background in backgrounds]
        self._restless = [np.median(background.history[::4, ::4, 0]) > RESTLESS for background in backgrounds]
        self._dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._dis.setFinestScale(1)
        self._dis.setPatchStride(6)
        self._memo: dict[str, dict[int, Any]] = {}

    def __call__(self, index: int) -> Cues:
        frame, anchor, step = self._frame(index), self._anchor(index), self._spacing.step
        to_anchor = self.affine(index, anchor)
        short, spread = (warp(image, to_anchor) for image in self._short(anchor))
        view, background, to_background = self._long(anchor)
        if len(self._backgrounds) > 1 and (own := self._nearest_view(index)) != view:  # A cut lies between them.
            view, background, to_background, to_anchor = own, self._backgrounds[own], IDENTITY, IDENTITY
        thumb = thumbnail(self._grey(index))
        long = warp(background.colour, to_background @ to_anchor, frame)
        gain = match_gain(thumb, thumbnail(luma(long)))[0]
        long, short = relit(long, gain), relit(short, match_gain(thumb, thumbnail(luma(short)))[0])
        history, fixed = warp(background.history, to_background @ to_anchor), self._backgrounds[view].colour
        offsets = -step, step, -self._stride, self._stride
        before, after, long_before, long_after = (self._aligned(index, self._neighbour(index, at)) for at in offsets)
        flow, moved, steps = self._flow(index)
        planes = stack_planes(
            frame, long, history, gain, fixed, short, spread, (before, after, long_before, long_after), flow
        )
        if not is_still(moved):
            add_camera_planes(planes, flow, moved, epipolar_geometry(flow, steps), steps)
        camera = self.affine(index, min(index + 1, self._span[-1]))
        key = anchor if self._is_near(index, anchor) and not self._has_changed(index, anchor) else index
        busy = self._is_near(index, index + 1 if index + 1 in self._span else max(index - 1, self._span[0]))
        busy = busy and self._has_changed(index, self._neighbour(index, self._stride))
        return Cues(planes, flow, camera, step, self._frame(key), busy)

    def affine(self, source: int, target: int) -> np.ndarray:
        """The 3x3 matrix from pixels of one frame to a nearby one."""
        start, end = self._anchor(source), self._anchor(target)
        chain: np.ndarray = IDENTITY
        for anchor in range(min(start, end), max(start, end), self._stride):
            chain = self._to_next_anchor(anchor).affine @ chain
        chain = chain if start <= end else inverse(chain)
        return self._from_anchor(target) @ chain @ inverse(self._from_anchor(source))

    def _flow(self, index: int) -> tuple[np.ndarray, np.ndarray, float]:
        """The residual flow a step, the affine to the frame that it was measured against, and the steps to that."""
        step = self._spacing.step
        other = self._neighbour(index, max(step, self._stride // 2))
        grey, moved = self._grey(index), self.affine(index, other)
        steps = (self._time(other) - self._time(index)) * self._spacing.rate / step
        steps = math.copysign(max(abs(steps), 1.0), other - index)  # Cameras stamp bursts of frames alike.
        flow = self._dis.calc(grey, self._aligned(index, other), None) * np.float32(1 / steps)
        if not is_still(moved):
            flow *= warp(np.ones_like(grey), moved, np.zeros_like(grey))[..., None]  # Unknown where out of view.
        return flow, moved, steps

    def _neighbour(self, index: int, offset: int) -> int:
        """The frame `offset` away. Past either end or a pause, the one on the other side, or else the frame itself."""
        limit = max(1.0, _PAUSE * abs(offset) / self._spacing.rate)
        near = (at for at in (index + offset, index - offset) if at in self._span)
        return next((at for at in near if abs(self._time(at) - self._time(index)) <= limit), index)

    def _aligned(self, index: int, other: int) -> np.ndarray:
        """The luma of another frame, warped onto this one."""
        return warp(self._grey(other), self.affine(index, other), self._grey(index))

    def _anchor(self, index: int) -> int:
        nearest = (index + self._stride // 2) // self._stride * self._stride
        return min(max(nearest, self._anchors[0]), self._anchors[-1])

    def _is_near(self, index: int, other: int) -> bool:
        return abs(self._time(other) - self._time(index)) < _NEAR_SECONDS

    def _has_changed(self, index: int, other: int) -> bool:
        changed = cv2.absdiff(self._grey(index), self._grey(other))[::4, ::4] > _CHANGED_LEVELS
        return np.count_nonzero(changed) > _CHANGED_SHARE * changed.size

    @_remembered
    def _grey(self, index: int) -> np.ndarray:
        return luma(self._frame(index))

    @_remembered
    def _points(self, anchor: int) -> np.ndarray:
        return landmarks(self._grey(anchor))

    @_remembered
    def _to_next_anchor(self, anchor: int) -> Alignment:
        return align(self._grey(anchor), self._grey(anchor + self._stride), self._points(anchor))

    @_remembered
    def _from_anchor(self, index: int) -> np.ndarray:
        anchor = self._anchor(index)
        if index == anchor:
            return IDENTITY
        return align(self._grey(anchor), self._grey(index), self._points(anchor)).affine

    @_remembered
    def _short(self, anchor: int) -> tuple[np.ndarray, np.ndarray]:
        """The median of the anchors around one, and the luma's range between their quartiles."""
        frame, window = self._frame(anchor), self._window(anchor)
        blanks = np.zeros_like(frame), np.full_like(frame, 255)  # Out of view in turn black and white: they cancel.
        ordered = sort_pixels(
            [warp(self._frame(at), self.affine(anchor, at), blanks[n % 2]) for n, at in enumerate(window)]
        )
        quarter = len(ordered) // 4
        return ordered[len(ordered) // 2], luma(cv2.subtract(ordered[-1 - quarter], ordered[quarter]))

    @_remembered
    def _long(self, anchor: int) -> tuple[int, Background, np.ndarray]:
        """Which view an anchor shows, the background to use for it, and the affine to that one's pixels.

        Where neighbouring anchors align far better than the background does, the camera has left the background
        behind, and the short-term one stands in. A large object that has stopped also lowers the background's
        support, so the bar is low unless the camera is displaced or the background never settled.
        """
        view, grey = self._nearest_view(anchor), self._grey(anchor)
        affine, support = align(grey, luma(self._backgrounds[view].colour), self._points(anchor))
        near = [at for at in (anchor - self._stride, anchor) if at in self._anchors[:-1]]
        steady = max((self._to_next_anchor(at).support for at in near), default=0)
        needed = 0.7 if self._restless[view] else 0.25 if affine is IDENTITY else 0.55
        if steady < 0.4 or support > needed * steady:
            return view, self._backgrounds[view], affine
        short, spread = self._short(anchor)
        window = self._window(anchor)
        ends = (warp(self._grey(end), self.affine(anchor, end), luma(short)) for end in (window[0], window[-1]))
        return view, Background(short, cv2.merge([cv2.min(cv2.add(spread, spread), 120), *ends])), IDENTITY

    def _window(self, anchor: int) -> range:
        at = self._anchors.index(anchor)
        return self._anchors[max(0, at - WINDOW) : at + WINDOW + 1]

    def _nearest_view(self, index: int) -> int:
        thumb = thumbnail(self._grey(index))
        return int(np.argmax([match_gain(thumb, other)[1] for other in self._thumbs]))
