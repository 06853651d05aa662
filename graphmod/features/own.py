"""A user's feature set, named as `module:Class`."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from graphmod.errors import GraphmodError
from graphmod.instances import Instance
from graphmod.motion.clip import Clip
from graphmod.plugins import own_class
from graphmod.store.nodes import FrameNodes


def own_width(name: str) -> int:
    """How many columns the class names."""
    if not (columns := getattr(own_class("features", name), "columns", ())):
        raise GraphmodError(f"setting features = {name!r}: the class needs `columns`, a name for each of its numbers")
    return len(columns)


def own_features(name: str, clip: Clip, found: Iterable[Sequence[Instance]]) -> Iterator[FrameNodes]:
    """Call its `describe(frame, instances)` on each frame that has instances."""
    width, describer = own_width(name), _built(own_class("features", name))
    for index, frame, instances in zip(clip.indices, clip, found, strict=True):
        rows = np.asarray(describer.describe(frame, instances) if instances else np.empty((0, width)), np.float32)
        if rows.shape != (len(instances), width) or not np.isfinite(rows).all():
            expected = f"finite numbers of shape {len(instances), width}"
            raise GraphmodError(f"{clip.name}, frame {index + 1}: {name} must give {expected}; got {rows.shape}")
        yield FrameNodes(instances, rows, np.zeros((len(instances), 4), np.float32))


@cache
def _built(kind: type) -> Any:
    return kind()
