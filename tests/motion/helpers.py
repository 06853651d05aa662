import numpy as np

from graphmod.motion.background import SAMPLES
from graphmod.motion.clip import Clip
from graphmod.motion.measure import measure_motion
from graphmod.motion.sampler import BackgroundSampler
from graphmod.synthetic.textures import texture
from graphmod.video.frames import spaced


def picture(seed, size=(96, 128)):
    return np.clip(texture(np.random.default_rng(seed), size, 400, 1.0), 0, 255).astype(np.uint8)


def motions_of(scene, indices, proposer="generated"):
    timeline = scene.scan()
    backgrounds = BackgroundSampler(proposer).update(scene, timeline, spaced(range(scene.count), SAMPLES))
    return list(measure_motion(Clip("scene", indices, scene, timeline), lambda at: at / 25, 25, backgrounds, proposer))
