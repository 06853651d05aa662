"""Small pictures, and whole videos as lists."""

import numpy as np


def flat(level, size=(8, 12)):
    return np.full(size, level, np.uint8)


def frames(video):
    timeline = video.frames.scan()
    return list(video.frames.read(timeline, range(timeline.count)))


def truths(video):
    timeline = video.frames.scan()
    return [None if t is None else int(t[0, 0]) for t in video.read_truth(timeline, range(timeline.count))]


def ramp(count=60):
    return [np.dstack([np.roll(np.tile(np.arange(64, dtype=np.uint8) * 4, (48, 1)), at, 1)] * 3) for at in range(count)]
