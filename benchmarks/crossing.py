"""Quiet is not blindness: paste an object that crosses a clip in which nothing else moves, and see if it is found."""

from pathlib import Path
from statistics import fmean

import cv2
import numpy as np
from PIL import Image

import graphmod
from graphmod.video.dataset import Video
from training.staging.props import blend, placed


def crossings(video: Video, data: Path, seed: int) -> dict[str, float]:
    """For a plain box and for a cut-out, the share of frames in which it is in an event and over half outlined."""
    rng, timeline = np.random.default_rng(seed), video.frames.scan()
    frames, height = list(video.frames.read(timeline, range(timeline.count))), min(timeline.size) // 4
    cutouts = sorted((data / "cutouts/pennfudan").iterdir())
    with Image.open(cutouts[rng.integers(len(cutouts))]) as image:
        person = np.array(image.convert("RGBA"))
    sprites = {
        "plain shape": np.full((height // 2, height // 2, 4), (*rng.integers(256, size=3), 255), np.uint8),
        "cut-out": cv2.resize(person, (height * person.shape[1] // len(person), height), interpolation=cv2.INTER_AREA),
    }
    top = rng.uniform(0.2, 0.7) * (timeline.size[0] - height)
    return {name: _found(frames, timeline.rate, sprite, top) for name, sprite in sprites.items()}


def _found(clean: list[np.ndarray], rate: float, sprite: np.ndarray, top: float) -> float:
    frames, size, truth = [frame.copy() for frame in clean], (len(clean[0]), clean[0].shape[1]), {}
    for at, left in enumerate(np.linspace(-0.2, 1.2, len(frames)) * size[1]):
        if drawn := placed(sprite, np.array([[1, 0, left], [0, 1, top], [0, 0, 1]]), size):
            window, paint = drawn
            blend(frames[at][window], paint[..., :3], paint[..., 3] / np.float32(255))
            if 0 <= left <= size[1] - sprite.shape[1]:
                truth[at] = window, paint[..., 3] > 127
    (result,) = graphmod.detect(frames, fps=rate).videos.values()
    return fmean(
        (frame.mask[truth[frame.index][0]][truth[frame.index][1]] > 0).mean() > 0.5
        and any(event.first <= frame.index <= event.last for event in result.events)
        for frame in result
        if frame.index in truth
    )
