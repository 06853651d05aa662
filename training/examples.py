"""The proposer's examples: a staged frame's cue planes, its encoder maps and its truth."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np

from graphmod.motion.background import find_backgrounds
from graphmod.motion.cues import CueMaker, Spacing
from graphmod.motion.planes import PLANES
from graphmod.motion.proposer import ENCODER_OUTPUTS, encode
from graphmod.video.truth import MOVING, UNKNOWN
from training.staging.clip import SIZE, StagedClip, Stock

STRIDES = (8, 16, 32)
EXAMPLE = np.dtype(
    [
        ("planes", np.int8, (*SIZE, len(PLANES))),
        ("target", np.int8, SIZE),
        *(
            (name, np.float16, (2, SIZE[0] // stride, SIZE[1] // stride, channels))
            for stride, (name, channels) in zip(STRIDES, ENCODER_OUTPUTS.items(), strict=True)
        ),
    ]
)
"""The target is 1 moving, 0 static or -1 not to be learned. Each map is of the frame, then of its mirror image."""
_PER_CLIP, _SAMPLES = 4, 20
_STREAMED = 0.15
"""The share of clips whose background knows only the past, as a stream's does."""
_CHANGES = [
    PLANES.index(name) for name in ("long", "long_chroma", "early", "late", "short", "long_before", "long_after")
]


def write_shard(stock: Stock, first_seed: int, count: int, path: Path) -> None:
    """Store `count` examples from the clips of consecutive seeds."""
    unfinished = path.with_suffix(".partial")
    shard, filled, seed = np.lib.format.open_memmap(unfinished, "w+", EXAMPLE, (count,)), 0, first_seed
    while filled < count:
        for example in examples_of(StagedClip(stock, seed))[: count - filled]:
            shard[filled], filled = example, filled + 1
        seed += 1
    unfinished.rename(path)


def inputs_of(shard: np.ndarray, row: int) -> dict[str, np.ndarray]:
    """One example as the network's named inputs."""
    maps = {name: shard[name][row, :1].transpose(0, 3, 1, 2).astype(np.float32) for name in ENCODER_OUTPUTS}
    return {"planes": np.array(shard["planes"][row, None]), **maps}


def examples_of(clip: StagedClip) -> list[tuple[np.ndarray, ...]]:
    """A few frames of a clip. They come in near pairs, which share most of the frames that their cues need."""
    rng, spacing, labelled = clip.rng, Spacing(clip.rate), np.array(clip.labelled)
    if not len(labelled) or clip.count < 8:
        return []

    @cache
    def render(index: int) -> tuple[np.ndarray, np.ndarray]:
        frame, owners = clip.render(index)
        return cv2.cvtColor(frame, cv2.COLOR_RGB2YCrCb), owners

    samples = np.arange(0, clip.count, spacing.stride * -(-clip.count // (spacing.stride * _SAMPLES)))
    candidates = np.intersect1d(samples, labelled) if len(labelled) == clip.count else rng.permutation(labelled)[:6]
    appeal = np.array([0.2 + _moving(render(at)[1]).any() for at in candidates.tolist()])
    centres = rng.choice(candidates, min(len(candidates), _PER_CLIP // 2), replace=False, p=appeal / appeal.sum())
    near = [labelled[np.abs(labelled - centre) <= 2 * spacing.stride] for centre in centres]
    chosen = sorted({int(at) for around in near for at in rng.permutation(around)[:2]})
    if rng.random() < _STREAMED:
        samples = samples[samples <= chosen[0] + spacing.margin]
    backgrounds = find_backgrounds([render(at)[0] for at in samples.tolist()])
    maker = CueMaker(lambda at: render(at)[0], lambda at: at / clip.rate, range(clip.count), backgrounds, spacing)
    examples = []
    for index in chosen:
        cues = maker(index)
        both = encode(cues.key_frame), encode(cv2.flip(cues.key_frame, 1))
        maps = [np.stack([one[name][0].transpose(1, 2, 0) for one in both]) for name in ENCODER_OUTPUTS]
        examples.append((cues.planes, _target(cues.planes, render(index)[1]), *maps))
    return examples


def _moving(owners: np.ndarray) -> np.ndarray:
    return (owners > 0) & (owners != UNKNOWN)


def _target(planes: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """A prop that leaves no trace in the cues is left out: it could only teach the network to guess by looks."""
    target = np.where(owners == UNKNOWN, -1, _moving(owners)).astype(np.int8)
    floor = np.median(np.abs(planes[::4, ::4, _CHANGES]), (0, 1))
    for prop in set(np.unique(owners).tolist()) - {0, UNKNOWN, MOVING}:
        if (np.abs(planes[owners == prop][:, _CHANGES]).mean(0) - floor).max() < 6:
            target[owners == prop] = -1
    return target
