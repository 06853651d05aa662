"""The feature sets, behind one call."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import cv2
import numpy as np

from graphmod.features import invariant, paper
from graphmod.features.columns import STORED_COLUMNS, VECTOR_COLUMNS
from graphmod.features.own import own_features, own_width
from graphmod.instances import Instance
from graphmod.motion.clip import Clip, Motion
from graphmod.plugins import own_key
from graphmod.store.nodes import FrameNodes

WIDTHS = {"paper": paper.WIDTH, "invariant": len(STORED_COLUMNS)}
"""The columns that each set gives a node."""
LEARNED = {"paper": tuple(f"paper_{at}" for at in range(paper.WIDTH)), "invariant": VECTOR_COLUMNS}
"""The names of the columns that a learner reads with each set."""


def width_of(name: str) -> int:
    return WIDTHS.get(name) or own_width(name)


def features_key(name: str) -> object:
    """What a set's numbers depend on besides the frames and instances. For a user's class, that includes its code."""
    return name if name in WIDTHS else [own_key("features", name, "describe", {}), own_width(name)]


def grey(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    return (cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames)


def describe(
    name: str,
    clip: Clip,
    found: Iterable[Sequence[Instance]],
    motions: Iterable[Motion],
    median: Callable[[], np.ndarray],
) -> Iterator[FrameNodes]:
    """Give the instances `found` in each frame of a clip the features of the set `name`, as they arrive.

    The invariant set reads each frame's motion. The paper's reads the grey frames and the whole video's `median`.
    """
    if name == "invariant":
        for instances, motion in zip(found, motions, strict=True):
            yield FrameNodes(instances, *invariant.invariant_features(instances, motion, clip.size))
        return
    if name != "paper":
        yield from own_features(name, clip, found)
        return
    background, start = median(), clip.indices.start
    images = grey(clip.frames.read(clip.timeline, range(max(0, start - 1), clip.indices.stop)))
    previous = next(images) if start else None
    for instances, current in zip(found, images, strict=True):
        features = paper.paper_features(instances, current, current if previous is None else previous, background)
        yield FrameNodes(instances, features, np.zeros((len(instances), 4), np.float32))
        previous = current
