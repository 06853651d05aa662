"""Training examples for the proposer: cue planes and truth from generated scenes."""

from functools import cache

import cv2
import numpy as np

from graphmod.features.backdrop import SAMPLES, find_backdrops
from graphmod.features.cues import CueMaker
from graphmod.video.scenes.scene import Scene

SIZE = (160, 224)
PER_SCENE = 6


def scene_examples(seed: int) -> np.ndarray:
    """int8 (PER_SCENE, height, width, planes + 1). The last plane is 1 on moving objects."""
    cv2.setNumThreads(1)
    rng = np.random.default_rng([seed, 2])
    scene = Scene.random(seed, int(rng.choice([30, 60, 120, 384], p=[0.2, 0.2, 0.3, 0.3])), SIZE)

    @cache
    def render(index: int) -> tuple[np.ndarray, np.ndarray]:
        frame, owners = scene.render(index)
        return cv2.cvtColor(frame, cv2.COLOR_RGB2YCrCb), scene.moving(owners) > 0

    samples = np.arange(0, scene.count, 4 * -(-scene.count // (4 * SAMPLES)) if scene.count > 60 else 2).tolist()
    cues = CueMaker(lambda i: render(i)[0], range(scene.count), find_backdrops([render(i)[0] for i in samples]))
    appeal = np.array([0.15 + render(index)[1].any() for index in samples])
    chosen = np.sort(rng.choice(samples, PER_SCENE, replace=False, p=appeal / appeal.sum()))
    chosen = np.minimum(chosen + (rng.random(PER_SCENE) < 0.5) * rng.integers(1, 4, PER_SCENE), scene.count - 1)
    return np.stack([np.dstack([cues(index).planes, render(index)[1]]) for index in chosen.tolist()])
