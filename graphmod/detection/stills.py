"""Visitors in photos that were taken minutes apart, as by a trail camera.

Nothing can be followed from one such photo to the next, and the light is never the same twice. So each photo is
compared with those that look most like it, day with day and infrared with infrared, after their light has been fitted
to its own. A visitor is what differs from most of them, by more than they differ among themselves.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from graphmod.config import Config
from graphmod.instances import Instance, components
from graphmod.motion.background import sort_pixels
from graphmod.motion.cues import working_size
from graphmod.store.layout import Layout
from graphmod.store.manifest import VideoRecord
from graphmod.store.nodes import INSTANCE_COLUMNS, read_columns
from graphmod.video.frames import Frames
from graphmod.video.timeline import Timeline

_WORKING_PIXELS = 640 * 480
_NEARBY = 24
"""Photos on each side of one, among which its references are chosen."""
_MOST_REFERENCES, _FEWEST_REFERENCES = 9, 2
_SAME_VISIT = 30.0
"""Photos that are fewer seconds apart are a burst, and show the same visitor."""
_COMPARABLE = 2.5
"""A reference may fit this many times worse than the best one."""
_DIFFERENT, _CLEAR = 2.5, 3.5
"""In units of a pixel's noise: how much a visitor differs from the scene, and in places from all around it."""
_SWAY = (9, 9)
"""The neighbourhood within which leaves and grass are expected to move, in pixels of the working size."""
_LEAST_NOISE = 2.5
"""Grey levels."""
_LEAST_SHARE = 2e-4
"""The smallest visitor, as a share of the photo."""
_SAME_DETAIL = 0.65
"""Where the gradients of photo and background correlate more than this, only the light has changed."""
_FIT_STRIDE = 8
_MOST_VISITORS = 100
_CLUTTER_FACTOR, _LARGEST_CLUTTER = 2.5, 0.003
"""A visitor is this many times the size of what most photos show, or else covers this share of the photo."""
_DOUBTED = -0.2
"""The score of what is no larger than the clutter. A higher sensitivity still finds it."""


def is_stills(config: Config, timeline: Timeline) -> bool:
    """Whether a video's instances are `visitors`. They take the place of the `motion` segmenter's."""
    return config.segmenter == "motion" and timeline.is_stills


def visitors(frames: Frames, timeline: Timeline, indices: range) -> Iterator[list[Instance]]:
    """For each photo at `indices`, what is in it and not in the others, scored by a confidence of up to 1."""
    size, times, held = working_size(timeline.size, _WORKING_PIXELS), timeline.times(), {}
    wanted = range(max(0, indices.start - _NEARBY), min(timeline.count, indices.stop + _NEARBY))
    photos = zip(wanted, frames.read(timeline, wanted, size), strict=True)
    for index in indices:
        while min(index + _NEARBY, wanted[-1]) not in held:
            at, photo = next(photos)
            held[at] = cv2.GaussianBlur(photo, (0, 0), 1)
        held.pop(index - _NEARBY - 1, None)
        others = [at for at in held if at != index and not timeline.damaged[at]]
        apart = [at for at in others if abs(times[at] - times[index]) >= _SAME_VISIT]
        references = [held[at] for at in (apart if len(apart) >= _FEWEST_REFERENCES else others)]
        found = _differences(held[index], references) if references and not timeline.damaged[index] else []
        yield [one.rescaled(size, timeline.size) for one in found]


def visitor_scores(paths: Layout, video: VideoRecord, answers: np.ndarray) -> np.ndarray:
    """The scores, from -1 to 1, of stored `visitors`. An answer, 1 or -1, overrules one.

    Snow, rain and leaves put small blobs into most photos, so those that are no larger count for little.
    """
    table = read_columns(paths, video, INSTANCE_COLUMNS)
    areas, largest = np.array([Instance.from_row(row).area for row in table.to_pylist()]), np.zeros(video.frames)
    np.maximum.at(largest, table["frame"].to_numpy() - 1 - video.indices.start, areas)
    clutter = min(_CLUTTER_FACTOR * np.median(largest), _LARGEST_CLUTTER * video.size[0] * video.size[1])
    scores = np.where(areas > clutter, 2 * table["score"].to_numpy() - 1, _DOUBTED)
    return np.where(answers != 0, answers, scores).astype(np.float32)


def _differences(photo: np.ndarray, candidates: Sequence[np.ndarray]) -> list[Instance]:
    """`photo` and `candidates` are uint8 RGB of one size."""
    misfits = np.array([_fit_light(_sample(one)[::2, ::2], _sample(photo)[::2, ::2])[1] for one in candidates])
    best = np.argsort(misfits, kind="stable")[:_MOST_REFERENCES]
    best = best[: max(_FEWEST_REFERENCES, np.count_nonzero(misfits[best] <= _COMPARABLE * max(1, misfits.min())))]
    references = [_relit(_aligned(candidates[at], photo), photo) for at in best]
    background = sort_pixels(references)[len(references) // 2]
    # The scene may show in as few as a third of the references, since visitors are in those too.
    difference = sort_pixels([_distance(one, photo) for one in references])[(len(references) - 1) // 3]
    novelty = sort_pixels([_novelty(photo, one) for one in references])[(len(references) - 1) // 3]
    unrest = sort_pixels([_distance(one, background) for one in references])[(len(references) - 1) // 2]
    usual = max(_LEAST_NOISE, 1.5 * float(np.median(difference)))
    noise = np.float32(usual) + cv2.dilate(unrest, np.ones((5, 5), np.uint8))
    is_clear, least = novelty > _CLEAR * noise, _LEAST_SHARE * difference.size
    mask = cv2.morphologyEx((difference > _DIFFERENT * noise).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    mask = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8))
    found = []
    for blob in components(mask > 0, round(least)):
        clear = np.count_nonzero(is_clear[blob.window][blob.mask])
        if clear >= max(least, blob.area / 10) and not _is_light(blob, photo, background):
            found.append(replace(blob, score=float(0.7 + 0.3 * clear / blob.area)))
    return sorted(found, key=lambda blob: -blob.area)[:_MOST_VISITORS]


def _distance(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    red, green, blue = cv2.split(cv2.absdiff(one, other))
    return cv2.max(cv2.max(red, green), blue)


def _novelty(photo: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """How far each pixel lies outside the range of colours that the reference has around it."""
    around = np.ones(_SWAY, np.uint8)
    return _distance(photo, cv2.min(cv2.max(photo, cv2.erode(reference, around)), cv2.dilate(reference, around)))


def _sample(image: np.ndarray) -> np.ndarray:
    return image[_FIT_STRIDE // 2 :: _FIT_STRIDE, _FIT_STRIDE // 2 :: _FIT_STRIDE]


def _terms(image: np.ndarray) -> np.ndarray:
    """float32 (pixels, 10): what a change of light mixes, namely colours, a tone curve and a smooth gain."""
    colours = image.astype(np.float32) / 255
    grey = colours.mean(2, keepdims=True)
    return np.dstack([colours, np.ones_like(grey), grey * grey, grey * _shading(image.shape)]).reshape(grey.size, -1)


@cache
def _shading(shape: tuple[int, ...]) -> np.ndarray:
    """float32 (height, width, 5): the terms of a quadratic surface over the picture."""
    y, x = np.mgrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j].astype(np.float32)
    return np.dstack([x, y, x * x, y * y, x * y])


def _fit_light(reference: np.ndarray, photo: np.ndarray) -> tuple[np.ndarray, float]:
    """The (10, 3) mix of the reference's `_terms` that gives most of the photo, and its median error in grey levels."""
    terms, target = _terms(reference).astype(float), photo.reshape(-1, 3).astype(float)
    weights = np.ones(len(terms))
    for _ in range(4):  # Reweighted least squares, in which a visitor soon has no say.
        weighted = terms.T * weights
        mix = np.linalg.solve(weighted @ terms + 1e-4 * np.eye(terms.shape[1]), weighted @ target)
        errors = np.abs(terms @ mix - target).max(1)
        misfit = float(np.median(errors))
        weights = 1 / (1 + (errors / (2 * misfit + 1)) ** 2) ** 2
    return mix.astype(np.float32), misfit


def _relit(reference: np.ndarray, photo: np.ndarray) -> np.ndarray:
    """The reference in the photo's light. This is `_terms(reference) @ mix`, with the gain made small and enlarged."""
    mix, _ = _fit_light(_sample(reference), _sample(photo))
    colours = reference.astype(np.float32) / 255
    grey = cv2.transform(colours, np.full((3, 3), 1 / 3))
    gain = cv2.resize(_shading(_sample(photo).shape) @ mix[5:], photo.shape[1::-1]) + cv2.transform(
        grey, np.diag(mix[4])
    )
    return (cv2.transform(colours, mix[:4].T) + grey * gain + 0.5).clip(0, 255).astype(np.uint8)


def _aligned(reference: np.ndarray, photo: np.ndarray) -> np.ndarray:
    """The reference shifted onto the photo. A camera strapped to a tree sways."""
    halves = [image[::2, ::2, 1].astype(np.float32) for image in (reference, photo)]
    shift, certainty = cv2.phaseCorrelate(*halves, cv2.createHanningWindow(halves[0].shape[::-1], cv2.CV_32F))
    shift = 2 * np.array(shift)
    if certainty < 0.1 or not 0.5 < np.abs(shift).max() < len(photo) / 10:
        return reference
    return cv2.warpAffine(reference, np.c_[np.eye(2), shift], photo.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def _is_light(blob: Instance, photo: np.ndarray, background: np.ndarray) -> bool:
    """Whether the scene's own detail shows through the blob, as in a shadow or a patch of sun."""
    inner = cv2.erode(blob.mask.view(np.uint8), np.ones((5, 5), np.uint8), borderValue=0) > 0
    if np.count_nonzero(inner) < 20:
        inner = blob.mask
    now, before = (
        np.concatenate(
            [cv2.Sobel(image[blob.window].mean(2, np.float32), cv2.CV_32F, *axis)[inner] for axis in ((1, 0), (0, 1))]
        )
        for image in (photo, background)
    )
    return bool(now @ before > _SAME_DETAIL * np.linalg.norm(now) * np.linalg.norm(before))
