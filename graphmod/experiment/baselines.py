"""OpenCV's background subtractors, with shadows dropped and a 5x5 median. They see only past frames."""

import cv2

from graphmod.experiment.metrics import Counts
from graphmod.video.dataset import Video
from graphmod.video.frames import Timeline


def baseline_counts(name: str, video: Video, timeline: Timeline) -> Counts:
    cv2.setRNGSeed(0)
    model = cv2.createBackgroundSubtractorMOG2() if name == "mog2" else cv2.createBackgroundSubtractorKNN()
    indices, total = range(timeline.count), Counts()
    for frame, truth in zip(video.frames.read(timeline, indices), video.read_truth(timeline, indices), strict=True):
        mask = cv2.medianBlur(cv2.compare(model.apply(frame), 255, cv2.CMP_EQ), 5)
        if truth is not None:
            total = total.plus(Counts.of(mask > 0, truth))
    return total
