"""The 853 columns, beside scikit-image and numpy."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.common import Options, Row, agree, finish, table, timed
from benchmarks.plain import plain_features
from graphmod.features.paper import paper_features
from graphmod.features.sets import grey
from graphmod.instances import components
from graphmod.synthetic.scene import Scene, SceneTruth
from graphmod.video.dataset import Video, find_videos


def _frames(video: Video, indices: range) -> Iterator[tuple[Any, ...]]:
    """The arguments of `paper_features`, with the truth's components as instances."""
    timeline = video.frames.scan()
    background = np.median(list(grey(video.frames.read(timeline, indices))), 0).astype(np.uint8)
    for index, levels in zip(indices, video.read_truth(timeline, indices), strict=True):
        previous, current = grey(video.frames.read(timeline, [index - 1, index]))
        if levels is not None and (instances := components(levels == 255, 40)):
            yield instances, current, previous, background


def _all(describe: Callable[..., np.ndarray], frames: list[tuple[Any, ...]]) -> np.ndarray:
    return np.concatenate([describe(*frame) for frame in frames])


def run(options: Options) -> None:
    (highway,), scene = (
        find_videos([options.data / "cdnet/baseline/highway"]),
        Scene(7, ("crowd", "night"), 60, (480, 640)),
    )
    rows: list[Row] = []
    for video, indices in (
        (highway, range(500, 1700, 12)),
        (Video("crowd, 640x480", "", scene, SceneTruth(scene)), range(1, 60, 4)),
    ):
        frames = list(_frames(video, indices))
        paper_features(*frames[0])
        ours, seconds = timed(partial(_all, paper_features, frames))
        peer, peer_seconds = timed(partial(_all, plain_features, frames))
        apart, count = np.abs(ours - peer), len(ours)
        agree(apart[:, 345:].max() < 1e-5 and np.quantile(apart[:, :109], 0.999) < 1e-4, "flow or intensity columns")
        agree(apart[:, 109:345].mean() < 2e-3, "texture columns")
        rows.append(
            {
                "input": video.name,
                "instances": count,
                "ms each": 1000 * seconds / count,
                "plain": 1000 * peer_seconds / count,
                "ratio": peer_seconds / seconds,
            }
        )
    table("853 columns on one core", rows)
    finish("features", min(row["ratio"] for row in rows), rows=rows)
