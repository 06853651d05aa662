"""OpenCV's background subtractors, given what graphmod has: a first pass over the video."""

from itertools import pairwise

import cv2
import numpy as np

from graphmod.experiment.metrics import Counts
from graphmod.video.dataset import Video
from graphmod.video.frames import Timeline

_HISTORY = 500
"""Frames that both subtractors remember. A longer first pass would be forgotten."""
_HELD_BYTES = 1 << 28
"""Frames are read forwards and fed backwards, so this much of them is held at a time."""
_GREY = 3
"""A frame is grey if its channels differ by fewer levels than this on average."""


def baseline_counts(name: str, video: Video, timeline: Timeline) -> Counts:
    """The pixel counts of `mog2` or `knn`, with a 5x5 median.

    The first pass runs backwards, so that it ends on the frame at which the scored pass begins. Shadows are dropped,
    except in grey video, where every dark object looks like one.
    """
    cv2.setRNGSeed(0)
    (first,) = video.frames.read(timeline, [0])
    create = cv2.createBackgroundSubtractorMOG2 if name == "mog2" else cv2.createBackgroundSubtractorKNN
    model = create(_HISTORY, detectShadows=bool(np.ptp(first, axis=2).mean() >= _GREY))
    for stop, start in pairwise([*range(min(_HISTORY, timeline.count), 0, -max(1, _HELD_BYTES // first.nbytes)), 0]):
        for frame in reversed(list(video.frames.read(timeline, range(start, stop)))):
            model.apply(frame)
    indices, total = range(timeline.count), Counts()
    for frame, truth in zip(video.frames.read(timeline, indices), video.read_truth(timeline, indices), strict=True):
        mask = cv2.medianBlur(cv2.compare(model.apply(frame), 255, cv2.CMP_EQ), 5)
        if truth is not None:
            total = total.plus(Counts.of(mask > 0, truth))
    return total
