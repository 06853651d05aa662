"""Pictures of the frames that a video's masks get most wrong."""

import math

import cv2
import numpy as np

from graphmod.detection.first_pass import FirstPass
from graphmod.experiment.metrics import Counts
from graphmod.pages import pictures
from graphmod.video.frames import frame_number
from graphmod.video.images import read_mask

EXAMINED = 200
"""Frames per video among which the worst are looked for. It bounds the time on a long one."""
_SHOWN = 2
"""Worst frames shown per video."""


def worst_frames(first_pass: FirstPass) -> list[dict[str, object]]:
    """Each one's `number`, its count of `wrong` pixels, and a `picture` of the frame, its truth and the errors."""
    video, timeline = first_pass.video, first_pass.timeline
    worst: list[tuple[int, int, np.ndarray, np.ndarray]] = []
    assert video.truth
    labelled = [at for at in range(timeline.count) if video.truth.covers(frame_number(video.frames, timeline, at))]
    indices = labelled[:: math.ceil(len(labelled) / EXAMINED)]
    for index, truth in zip(indices, video.read_truth(timeline, indices), strict=True):
        if truth is not None:
            marked = read_mask(first_pass.paths.mask(video.name, index)) > 0
            counts = Counts.of(marked, truth)
            worst = sorted([*worst, (-counts.fp - counts.fn, index, marked, truth)])[:_SHOWN]
    shown = []
    for wrong, index, marked, truth in worst:
        (frame,) = video.frames.read(timeline, [index])
        strip = np.hstack([frame, cv2.cvtColor(truth, cv2.COLOR_GRAY2RGB), pictures.errors(frame, marked, truth)])
        shown.append({"number": index + 1, "wrong": -wrong, "picture": pictures.data_uri(pictures.jpeg(strip, 960))})
    return shown
