"""Damage that neither the decoder nor the bytes reveal, found in the pictures.

A decoder that misreads a picture garbles it from there on, towards the right and the bottom. The garbage is copied from
frame to frame until the next key frame replaces it. So a smear comes all at once, stays frozen, and goes exactly at a
key frame that was due anyway. Most come exactly at one too, since key frames are most of a quiet scene's bytes.
"""

from collections import deque
from functools import lru_cache
from typing import cast

import av
import numpy as np

_GLANCE = (48, 64)
"""The height and width of the grid of pixels that is looked at."""
_CHANGED = 24
"""Grey levels by which a pixel must differ. A key frame's fresh compression changes it by less."""
_MOST = 0.7
"""The share of the garbled pixels for which each sign must hold."""
_LEAST_SHARE = 0.01
"""Of the picture. The digits of a burnt-in clock, which may tick with the key frames, cover less."""
_SAME_DETAIL = 0.5
"""The correlation of two pictures' gradients above which only the light has changed."""
_BLENDED = 3
"""Frames before a key frame that may be a blend of the pictures before and after it."""
_MARGIN = 2 * _BLENDED + 1
"""Frames on each side of a group in which the scene must be still where the group is garbled."""
_LONGEST_GROUP = 600
"""Frames from one key frame to the next, beyond which no smear is looked for."""


class SmearFinder:
    """Is given a stream's frames in the order in which they are shown."""

    def __init__(self) -> None:
        self._glances: deque[np.ndarray] = deque(maxlen=_LONGEST_GROUP + 2 * _MARGIN)
        self._count, self._keys, self._checked = 0, [0], 0
        self._smears: list[tuple[range, int]] = []

    def add(self, frame: av.VideoFrame) -> None:
        if not frame.format.name.startswith(("yuv4", "yuvj", "gray")) or frame.format.components[0].bits > 12:
            return
        if frame.key_frame and self._count:
            self._keys.append(self._count)
        self._glances.append(_glance(frame))
        self._count += 1
        if self._checked + 1 < len(self._keys) and self._keys[self._checked + 1] + _MARGIN <= self._count:
            self._check_next_group()

    def smears(self) -> list[range]:
        """The garbled frames, once all have been added. An early key frame is an encoder's answer to a real cut."""
        spacings = np.diff(self._keys).tolist()
        longest = max(spacings, default=0)
        if not 2 * spacings.count(longest) > len(spacings) > 1:
            return []
        while self._checked < len(self._keys):
            self._check_next_group()
        return [frames for frames, group in self._smears if spacings[min(group, len(spacings) - 1)] == longest]

    def _check_next_group(self) -> None:
        """A group is a key frame and the frames up to the next."""
        number, self._checked = self._checked, self._checked + 1
        start, stop = self._keys[number], self._keys[number + 1] if self._checked < len(self._keys) else self._count
        if not _MARGIN <= stop - start <= _LONGEST_GROUP or 0 < start < _MARGIN:
            return
        held, first = list(self._glances), self._count - len(self._glances)
        before = held[max(0, start - _MARGIN) - first : start - first]
        group, after = held[start - first : stop - first], held[stop - first :][:_MARGIN]
        if _is_smeared_throughout(before, group, after):
            self._smears.append((range(start - _blends(before[_BLENDED:]), stop), number))
        elif after and (length := _smear_length(before + group, after[0])):
            self._smears.append((range(stop - length, stop), number))


def _glance(frame: av.VideoFrame) -> np.ndarray:
    """int16: a grid of pixels, read in place. Colour counts towards their one value, since garbage is often gaudy."""
    bits, glance = frame.format.components[0].bits, np.zeros(_GLANCE, np.int16)
    for weight, plane in zip((1, 2, -1), frame.planes, strict=False):
        values = np.frombuffer(cast(bytes, plane), np.uint8 if bits <= 8 else np.uint16).reshape(plane.height, -1)
        glance += weight * (values[_grid(plane.height, plane.width)] >> max(0, bits - 8)).astype(np.int16)
    return glance


@lru_cache(8)
def _grid(height: int, width: int) -> tuple[np.ndarray, ...]:
    return np.ix_(np.arange(_GLANCE[0]) * height // _GLANCE[0], np.arange(_GLANCE[1]) * width // _GLANCE[1])


def _differs(one: np.ndarray, other: np.ndarray, by: float = _CHANGED) -> np.ndarray:
    return np.abs(one - other) > by


def _blends(before: list[np.ndarray]) -> int:
    """How many of the frames before a garbled key frame have some of its garbage."""
    return sum(_differs(frame, before[0], _CHANGED / 3).mean() > _LEAST_SHARE / 2 for frame in before)


def _is_smeared_throughout(before: list[np.ndarray], group: list[np.ndarray], after: list[np.ndarray]) -> bool:
    """Whether a group's own key frame is garbled. The first group has no frames `before`, and the last none `after`."""
    scene = np.array([*before[:-_BLENDED], *after])
    changed = np.logical_and.reduce(_differs(scene, group[0]))
    garbled = changed & ~_differs(scene, scene[0]).any(0)
    if garbled.mean() < _LEAST_SHARE:
        return False
    garbled &= ~_differs(np.array(group[:-_BLENDED]), group[0], _CHANGED / 2).any(0)
    if garbled.mean() < _LEAST_SHARE or max(garbled[:, -2:].sum(), garbled[-2:].sum()) < 3:
        return False
    comes_at_once = not before or _differs(before[-1], group[0], _CHANGED / 4)[garbled].mean() > _MOST
    goes_at_once = not after or _differs(group[-1], after[0], _CHANGED / 4)[garbled].mean() > _MOST
    if before and after:
        return bool(comes_at_once and goes_at_once)
    # One coincidence is not enough: it might be a cut or a lamp.
    is_top_whole = changed[0, : _GLANCE[1] // 2].mean() < 0.1 and scene[0, 0].std() > 1
    return bool(comes_at_once and goes_at_once and is_top_whole and not _is_light(group[0], scene[0], garbled))


def _smear_length(frames: list[np.ndarray], key: np.ndarray) -> int:
    """For how many of the last `frames` a smear lasted that began anywhere. It must span the picture's width."""
    smeared = frames[-_BLENDED - 1]
    garbled = _differs(smeared, key)
    rows = np.all(np.any(garbled.reshape(len(garbled), 8, -1), 2), 1) & (garbled.mean(1) > 0.4)
    if rows.sum() < 2 or _is_light(smeared, key, garbled := garbled & rows[:, None]):
        return 0
    values = np.array(frames)[:, garbled]
    is_clean = _differs(values, key[garbled]).mean(1) < 1 - _MOST
    is_smeared = _differs(values, smeared[garbled], _CHANGED / 2).mean(1) < 1 - _MOST
    onset = int(is_smeared.argmax())
    clean = np.flatnonzero(is_clean[:onset])
    if not len(clean) or onset - clean[-1] > _BLENDED + 1 or not is_smeared[onset:-_BLENDED].all():
        return 0
    return len(frames) - 1 - int(clean[-1])


def _is_light(one: np.ndarray, other: np.ndarray, where: np.ndarray) -> bool:
    """Whether two pictures have the same detail at these pixels."""
    inside = where[:, 1:] & where[:, :-1]
    first, second = (np.diff(picture)[inside].astype(float) for picture in (one, other))
    return bool(first @ second >= _SAME_DETAIL * np.linalg.norm(first) * np.linalg.norm(second))
