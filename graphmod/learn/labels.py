"""The papers' rule for labelling a node from pixel truth."""

from collections.abc import Sequence

import cv2
import numpy as np

from graphmod.instances import Instance
from graphmod.video.truth import MOVING, OUTSIDE, UNKNOWN


def label_instances(instances: Sequence[Instance], truth: np.ndarray | None) -> np.ndarray:
    """(instances,) int8 labels from a frame's uint8 `truth`: 1 moving, -1 static, 0 where it says nothing.

    With mu the node's best IoU with one moving component and xi its share on moving pixels, a node is moving if
    mu > .25, or mu > .05 and xi > .45, or mu > .02 and xi > .9. Pixels outside the ROI are not part of a node.
    """
    labels = np.zeros(len(instances), np.int8)
    if truth is None or not instances:
        return labels
    count, objects = cv2.connectedComponents((truth == MOVING).view(np.uint8), connectivity=8)
    areas = np.bincount(objects[truth == MOVING], minlength=count)[1:]
    for at, instance in enumerate(instances):
        window = truth[instance.window]
        inside = instance.mask & (window != OUTSIDE)
        if (inside & (window != UNKNOWN)).any():
            shared = np.bincount(objects[instance.window][inside], minlength=count)[1:]
            area = np.count_nonzero(inside)
            mu, xi = (shared / (area + areas - shared)).max(initial=0), shared.sum() / area
            labels[at] = 1 if mu > 0.25 or (mu > 0.05 and xi > 0.45) or (mu > 0.02 and xi > 0.9) else -1
    return labels


def balanced(labels: np.ndarray) -> np.ndarray:
    """(nodes, trials) labels of 1, -1 or 0 as float32 of mean size 1, larger in the rarer class of each trial.

    Far from the labels, a learner hears mostly the larger class. Rare moving labels get as much weight in all as the
    static ones. Rare static labels get only the root of that factor: they are mostly specks, and a speck that is kept
    costs fewer pixels than an object that is lost.
    """
    moving, static = (np.maximum(1, np.count_nonzero(labels == label, axis=0)) for label in (1, -1))
    ratio = np.where(moving < static, static / moving, np.sqrt(static / moving))
    unit = (moving + static) / (moving * ratio + static)
    return labels * np.where(labels > 0, (unit * ratio).astype(np.float32), unit.astype(np.float32))
