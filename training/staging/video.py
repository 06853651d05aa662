"""A staged clip as a `Video`, so that it goes through the product like any other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from graphmod.video.dataset import Video
from graphmod.video.frames import Size, Timeline, as_rgb
from graphmod.video.truth import MOVING, UNKNOWN
from training.staging.clip import SIZE, StagedClip, Stock


@dataclass(frozen=True)
class StagedFrames:
    stock: Stock
    seed: int
    kind: str
    longest: int

    def sources(self) -> list[object]:
        return [self.seed, self.kind, self.longest]

    def number(self, index: int) -> int:
        return index + 1

    def scan(self) -> Timeline:
        clip = _staged(self)
        return Timeline(clip.count, SIZE, period=1 / clip.rate)

    def read(self, timeline: Timeline, indices: Sequence[int], size: Size | None = None) -> Iterator[np.ndarray]:
        return (as_rgb(_rendered(self, index)[0], size) for index in indices)


@dataclass(frozen=True)
class StagedTruth:
    frames: StagedFrames

    def sources(self) -> list[object]:
        return self.frames.sources()

    def covers(self, number: int) -> bool:
        return number - 1 in _staged(self.frames).labelled

    def read(self, numbers: Sequence[int], size: Size) -> Iterator[np.ndarray | None]:
        labelled, truth = set(_staged(self.frames).labelled), np.r_[0, np.full(255, MOVING)].astype(np.uint8)
        truth[UNKNOWN] = UNKNOWN
        return (truth[_rendered(self.frames, number - 1)[1]] if number - 1 in labelled else None for number in numbers)


def staged_video(stock: Stock, seed: int, kind: str, longest: int) -> Video:
    frames = StagedFrames(stock, seed, kind, longest)
    return Video(f"{kind}/{seed}", kind, frames, StagedTruth(frames))


@lru_cache(1)
def _staged(frames: StagedFrames) -> StagedClip:
    return StagedClip(frames.stock, frames.seed, frames.kind, frames.longest)


@lru_cache(256)
def _rendered(frames: StagedFrames, index: int) -> tuple[np.ndarray, np.ndarray]:
    return _staged(frames).render(index)
