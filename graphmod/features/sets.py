"""The feature sets, behind one call."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import cv2
import numpy as np

from graphmod.features import invariant, paper
from graphmod.instances import Instance
from graphmod.motion.clip import Clip

WIDTHS = {"paper": paper.WIDTH, "invariant": len(invariant.NAMES)}
Described = tuple[Sequence[Instance], np.ndarray, np.ndarray]
"""A frame's instances, their features, and their steps to the next frame as in `invariant_features`."""


def grey(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    return (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames)


def describe(
    name: str, clip: Clip, frames: Iterable[Sequence[Instance]], median: Callable[[], np.ndarray]
) -> Iterator[Described]:
    """Describe each frame's instances as the segmenter yields them."""
    if name == "invariant":
        for index, instances in zip(clip.indices, frames, strict=True):
            yield instances, *invariant.invariant_features(instances, clip.motion(index), clip.size)
        return
    background, start = median(), clip.indices.start
    images = grey(clip.frames.read(clip.timeline, range(max(0, start - 1), clip.indices.stop)))
    previous = next(images) if start else None
    for instances, current in zip(frames, images, strict=True):
        features = paper.paper_features(instances, current, current if previous is None else previous, background)
        yield instances, features, np.zeros((len(instances), 4), np.float32)
        previous = current
