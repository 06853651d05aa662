"""Training examples for the proposer: crops of cue planes with their truth, from generated scenes and real videos."""

import multiprocessing
import zlib
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from rich.progress import track

from graphmod.motion.background import SAMPLES, find_backgrounds
from graphmod.motion.cues import PLANES, CueMaker
from graphmod.synthetic.scene import Scene
from graphmod.video.dataset import Video
from graphmod.video.truth import MOVING, scored

SIZE = (160, 224)
PER_DRAW = 6
_FIRST_SEED = 1_000_000
"""Far from the seeds of the scenes that the demo, the tests and the node classifiers use."""
_CHANGES = [
    PLANES.index(name) for name in ("long", "long_chroma", "early", "late", "short", "long_before", "long_after")
]


def generated_examples(scratch: Path, scenes: int, workers: int) -> np.ndarray:
    """int8 (examples, height, width, planes + 1). The last plane is 1 moving, 0 static or -1 not to be learned."""
    return _stored(scratch / f"generated-{scenes}.npy", _draw_scene, range(_FIRST_SEED, _FIRST_SEED + scenes), workers)


def close_examples(scratch: Path, scenes: int, workers: int) -> np.ndarray:
    """The same from larger frames with large objects, many of which stay for long."""
    seeds = range(2 * _FIRST_SEED, 2 * _FIRST_SEED + scenes)
    return _stored(scratch / f"close-{scenes}.npy", partial(_draw_scene, close=True), seeds, workers)


def real_examples(scratch: Path, video: Video, draws: int, workers: int) -> np.ndarray:
    path = scratch / f"{video.name.replace('/', '-')}-{draws}.npy"
    return _stored(path, _draw_video, [(video, seed) for seed in range(draws)], workers)


def _stored(path: Path, draw: Callable[[Any], np.ndarray], items: Sequence[Any], workers: int) -> np.ndarray:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".partial")
        table = np.lib.format.open_memmap(unfinished, "w+", np.int8, (len(items), PER_DRAW, *SIZE, len(PLANES) + 1))
        with multiprocessing.get_context("spawn").Pool(workers, cv2.setNumThreads, (1,)) as pool:
            for number, examples in enumerate(track(pool.imap(draw, items), path.stem, len(items))):
                table[number] = examples
        unfinished.rename(path)
    return np.load(path, mmap_mode="r").reshape(-1, *SIZE, len(PLANES) + 1)


def _cues(frame: Callable[[int], np.ndarray], count: int) -> tuple[CueMaker, list[int]]:
    """The cues of a clip, and the frames that its backgrounds came from."""
    samples = np.arange(0, count, 4 * -(-count // (4 * SAMPLES)) if count > 60 else 2).tolist()
    return CueMaker(frame, range(count), find_backgrounds([frame(index) for index in samples])), samples


def _draw_scene(seed: int, close: bool = False) -> np.ndarray:
    rng = np.random.default_rng([seed, 2])
    scene = Scene.random(seed, int(rng.choice([30, 60, 120, 384], p=[0.2, 0.2, 0.3, 0.3])), SIZE)
    if close:
        effects = {*scene.effects, "large", str(rng.choice(["stop", "leave", "slow", "large"]))} - {"tiny", "follow"}
        scene = Scene(seed, tuple(sorted(effects)), max(60, scene.count), (220, 300))

    @cache
    def render(index: int) -> tuple[np.ndarray, np.ndarray]:
        frame, owners = scene.render(index)
        return cv2.cvtColor(frame, cv2.COLOR_RGB2YCrCb), owners * (scene.moving(owners) > 0)

    cues, samples = _cues(lambda index: render(index)[0], scene.count)
    appeal = np.array([0.15 + render(index)[1].any() for index in samples])
    chosen = np.sort(rng.choice(samples, PER_DRAW, replace=False, p=appeal / appeal.sum()))
    chosen = np.minimum(chosen + (rng.random(PER_DRAW) < 0.5) * rng.integers(1, 4, PER_DRAW), scene.count - 1)
    return np.stack([_crop(_with_target(cues(index).planes, render(index)[1]), rng) for index in chosen.tolist()])


def _with_target(planes: np.ndarray, movers: np.ndarray) -> np.ndarray:
    """An object that leaves no trace in the cues is left out: it could only teach the network to guess by looks."""
    change, target = np.abs(planes[..., _CHANGES]), (movers > 0).astype(np.int8)
    floor = np.median(change[::4, ::4], (0, 1))
    for mover in np.unique(movers[movers > 0]):
        if (change[movers == mover].mean(0) - floor).max() < 5:
            target[movers == mover] = -1
    return np.dstack([planes, target])


def _draw_video(item: tuple[Video, int]) -> np.ndarray:
    """A real video as another camera might have seen it: other size, speed, direction, length, colours and shake."""
    video, seed = item
    rng, timeline = np.random.default_rng([seed, zlib.crc32(video.name.encode())]), video.frames.scan()
    truth: Callable[[int], Any] = cache(lambda index: next(video.read_truth(timeline, [index])))
    labelled = [i for i in range(timeline.count) if video.truth and video.truth.covers(video.frames.number(i))]
    centre = next(i for i in rng.permutation(labelled).tolist() if truth(i) is not None and (truth(i) == MOVING).any())
    reach, step = (
        int(rng.choice([40, 150, 10_000, 10_000])),
        int(rng.choice([1, 1, 2, 3])) if timeline.count > 100 else 1,
    )
    indices = [i for i in range(centre % step, timeline.count, step) if abs(i - centre) <= reach * step]
    indices = indices[:: rng.choice([1, 1, -1])]
    shaken = rng.random() < 0.25
    scale = max(np.exp(rng.uniform(-0.4, 0.5)), *np.divide(SIZE, timeline.size) * (1.11 if shaken else 1))
    size = np.maximum(np.multiply(timeline.size, scale * (0.9 if shaken else 1)).astype(int) // 2 * 2, SIZE)
    room = (np.multiply(timeline.size, scale) - size)[::-1] / 2
    wobble = shaken * room * rng.uniform(0.1, 1), np.exp(rng.uniform(-4, 0.5, 2))
    mixer = np.full((3, 3), 1 / 3) if rng.random() < 0.25 else np.eye(3)[rng.permutation(3)] * rng.uniform(0.8, 1.2, 3)
    curve = (np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.3)) * rng.uniform(140, 300)).clip(0, 255).astype(np.uint8)

    def seen(image: np.ndarray, at: int, how: int) -> np.ndarray:
        matrix = np.c_[scale * np.eye(2), (scale - 1) / 2 - room + wobble[0] * np.sin(at * wobble[1])]
        return cv2.warpAffine(image, matrix, size[::-1].tolist(), flags=how, borderMode=cv2.BORDER_REPLICATE)

    @cache
    def frame(at: int) -> np.ndarray:
        image = seen(next(video.frames.read(timeline, [indices[at]])), at, cv2.INTER_LINEAR)
        return cv2.cvtColor(cv2.LUT(cv2.transform(image, mixer), curve), cv2.COLOR_RGB2YCrCb)

    cues, examples = _cues(frame, len(indices))[0], []
    shuffled = (at for at in rng.permutation(len(indices)).tolist() if truth(indices[at]) is not None)
    for at in islice(cycle(shuffled), PER_DRAW):
        levels = truth(indices[at])
        moving, valid = (
            seen(mask * np.uint8(255), at, cv2.INTER_LINEAR) > 127 for mask in (levels == MOVING, scored(levels))
        )
        examples.append(_crop(np.dstack([cues(at).planes, np.where(valid, moving, -1).astype(np.int8)]), rng))
    return np.stack(examples)


def _crop(example: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A part of `SIZE`, more often than not around something that moves."""
    spots, size = np.argwhere(example[..., -1] > 0), np.array(example.shape[:2])
    spot = spots[rng.integers(len(spots))] if len(spots) and rng.random() < 0.6 else rng.integers(size)
    top, left = np.clip(spot - rng.integers(np.divide(SIZE, 4), np.multiply(SIZE, 0.75)), 0, size - SIZE)
    return example[top : top + SIZE[0], left : left + SIZE[1]]
