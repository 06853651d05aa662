"""Named sets of scenes: the demo's, written as a dataset, and those that lend a run extra labels."""

from pathlib import Path

import numpy as np
from PIL import Image

from graphmod.errors import GraphmodError
from graphmod.synthetic.scene import Scene, SceneTruth
from graphmod.threads import in_threads
from graphmod.video.dataset import Video
from graphmod.video.images import read_image

DEMO = {
    "still/plain": (),
    "still/shadows": ("shadows",),
    "still/stopping": ("stop",),
    "dynamic/water": ("ripples",),
    "dynamic/wind": ("sway",),
    "camera/pan": ("pan",),
    "camera/shake": ("shake",),
    "camera/zoom": ("zoom",),
}
GENERATED = "generated-scenes"
"""The category of scenes that only lend labels."""


def training_scene(number: int) -> Video:
    scene = Scene.random(1000 + number)
    return Video(f"{GENERATED}/{number:03}", GENERATED, scene, SceneTruth(scene))


def write_scene(scene: Scene, folder: Path) -> None:
    """Write a scene in CDNet's layout. A file that is already there must hold the same pixels."""
    for index in range(scene.count):
        frame, owners = scene.render(index)
        for name, pixels in (("input/in", frame), ("groundtruth/gt", scene.moving(owners))):
            path = folder / f"{name}{index + 1:06}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                Image.fromarray(pixels).save(path, compress_level=1)
            elif not np.array_equal(read_image(path), pixels):
                raise GraphmodError(f"{path}: already exists with other content; choose another folder")


def write_demo(folder: Path, count: int = 60, seed: int = 0) -> None:
    """Write the demo's dataset, `count` frames a scene."""
    scenes = {name: Scene(100 * seed + number, effects, count) for number, (name, effects) in enumerate(DEMO.items())}
    in_threads(lambda name: write_scene(scenes[name], folder / name), list(scenes))
