"""Draw the masks of the scores that a sweep chose."""

import json
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np

from graphmod.detection.mask_files import write_mask
from graphmod.progress import progress
from graphmod.runner import Runner
from graphmod.store.files import read_if_present, read_table, write_bytes
from graphmod.store.fingerprint import fingerprint
from graphmod.store.manifest import Results
from graphmod.store.nodes import INSTANCE_COLUMNS, by_frame, chunk_edges, read_scores
from graphmod.store.publishing import present_files, publish, require_replaceable, result_files, results_of, staging
from graphmod.store.workspace import Chunk, Layout, Workspace


def _write_chunk(paths: Layout, staged: Layout, task: tuple[str, tuple[int, int], Chunk, np.ndarray]) -> int:
    """Draw a chunk's masks from whether each of its nodes moves. Returns how many."""
    video, size, chunk, moving = task
    table, indices = read_table(paths.table("nodes", video, chunk), INSTANCE_COLUMNS), chunk.indices
    for index, (rows, instances) in zip(indices, by_frame(table, indices), strict=True):
        write_mask(staged, video, index, size, compress(instances, moving[rows]))
    return len(indices)


def mask_keys(workspace: Workspace) -> dict[str, str]:
    """For each tested video, a key that changes whenever its masks do."""
    scores = read_scores(workspace.paths)
    videos = (video for video in workspace.manifest.videos if video.name in scores)
    return {video.name: fingerprint([chunk.key for chunk in video.chunks], scores[video.name] > 0) for video in videos}


def write_masks(workspace: Workspace, key: str, runner: Runner) -> None:
    """Replace those masks of an experiment that change. A video that is no longer tested loses its earlier ones."""
    paths, scores, before = workspace.paths, read_scores(workspace.paths), workspace.manifest.results
    keys, stage, results = mask_keys(workspace), workspace.manifest.stages.get("masks"), {}
    drawn = json.loads((stage and read_if_present(_keys_file(paths, stage.key))) or b"{}")
    is_current = workspace.is_current("masks", key)
    for video in workspace.manifest.videos:
        name, old = video.name, before.get(video.name, Results())
        if name in scores or old.from_experiment:
            masks = [(video.indices.start, video.indices.stop)] if name in scores else []
            kept = {field: getattr(old, field) for field in ("files", "events", "tracks", "boundaries")}
            new = results_of(video, from_experiment=True, masks=masks, **kept)
            is_drawn = old == new and (is_current or drawn.get(name) == keys.get(name))
            if not (is_drawn and result_files(name, Results(masks=masks)) <= present_files(paths, name)):
                results[name] = new
    if is_current and not results:
        return
    for name, new in results.items():
        require_replaceable(workspace, name, new)
    with workspace.stage("masks", key), staging(workspace) as staged:
        videos, tasks = (
            [video for video in workspace.manifest.videos if video.name in results and video.name in scores],
            [],
        )
        for video in videos:
            moving = np.split(scores[video.name] > 0, chunk_edges(paths, video)[1:-1])
            tasks += [(video.name, video.size, *pair) for pair in zip(video.chunks, moving, strict=True)]
        with progress("Masks", sum(video.frames for video in videos)) as advance:
            for count in runner.map(partial(_write_chunk, paths, staged), tasks):
                advance(count)
        publish(workspace, staged, results)
        write_bytes(_keys_file(paths, key), json.dumps(keys).encode())


def _keys_file(paths: Layout, stage_key: str) -> Path:
    """Where the `mask_keys` of a finished stage are noted. Without the file, every mask is drawn again."""
    return paths.cached("masks", stage_key).with_suffix(".json")
