"""Draw the masks of the scores that a sweep or a detection chose."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress

import cv2
import numpy as np

from graphmod.errors import GraphmodError
from graphmod.instances import draw_mask
from graphmod.progress import progress
from graphmod.runner import Runner
from graphmod.store.answers import read_answers
from graphmod.store.files import read_table, write_bytes
from graphmod.store.fingerprint import fingerprint
from graphmod.store.nodes import INSTANCE_COLUMNS, by_frame, chunk_edges, read_scores
from graphmod.store.workspace import Chunk, Layout, Workspace

_MASK_NAME = re.compile(r"bin\d{6,}\.png")
_FAST_PNG = (cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE)


def write_mask(paths: Layout, video: str, index: int, mask: np.ndarray) -> None:
    write_bytes(paths.mask(video, index), cv2.imencode(".png", mask, _FAST_PNG)[1].tobytes())


@dataclass(frozen=True)
class MaskJob:
    paths: Layout

    def __call__(self, task: tuple[str, tuple[int, int], Chunk, np.ndarray]) -> int:
        video, size, chunk, moving = task
        table, indices = read_table(self.paths.table("nodes", video, chunk), INSTANCE_COLUMNS), chunk.indices
        for index, (rows, instances) in zip(indices, by_frame(table, indices), strict=True):
            write_mask(self.paths, video, index, draw_mask(compress(instances, moving[rows]), size))
        return len(indices)


def mask_names(paths: Layout, video: str) -> set[str]:
    return {path.name for path in paths.masks(video).glob("bin*.png") if _MASK_NAME.fullmatch(path.name)}


def clear_masks(workspace: Workspace, videos: Sequence[str]) -> None:
    """Remove the masks that graphmod wrote before, and note that it is about to write those of `videos`."""
    paths, manifest = workspace.paths, workspace.manifest
    for video in videos:
        if video not in manifest.masks and mask_names(paths, video):
            raise GraphmodError(f"{paths.masks(video)}: holds masks that graphmod did not write; move them away")
    for video in manifest.masks:
        for name in mask_names(paths, video):
            (paths.masks(video) / name).unlink()
        with suppress(OSError):
            paths.masks(video).rmdir()
    manifest.masks = list(videos)
    workspace.save()


def write_masks(workspace: Workspace, key: str, runner: Runner) -> None:
    paths, scores = workspace.paths, read_scores(workspace.paths)
    videos = [video for video in workspace.manifest.videos if video.name in scores]
    if workspace.is_current("masks", key) and all(len(mask_names(paths, v.name)) == v.frames for v in videos):
        return
    with workspace.stage("masks", key):
        workspace.manifest.stages.pop("outputs", None)
        clear_masks(workspace, [video.name for video in videos])
        tasks = []
        for video in videos:
            moving = np.split(scores[video.name] > 0, chunk_edges(paths, video)[1:-1])
            tasks += [(video.name, video.size, *pair) for pair in zip(video.chunks, moving, strict=True)]
        with progress("Masks", sum(video.frames for video in videos)) as advance:
            for count in runner.map(MaskJob(paths), tasks):
                advance(count)


def outputs_key(workspace: Workspace) -> str:
    """Of what `detect` wrote. New answers put it out of date."""
    return fingerprint(workspace.manifest.videos, read_answers(workspace.paths))
