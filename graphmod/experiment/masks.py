"""Draw the masks of the scores that a sweep chose."""

from functools import partial
from itertools import compress

import numpy as np

from graphmod.detection.outputs import write_mask
from graphmod.progress import progress
from graphmod.runner import Runner
from graphmod.store.files import read_table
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


def write_masks(workspace: Workspace, key: str, runner: Runner) -> None:
    """Replace the masks of an experiment's videos. One that is no longer tested loses those of an earlier sweep."""
    paths, scores, before = workspace.paths, read_scores(workspace.paths), workspace.manifest.results
    videos, results = [video for video in workspace.manifest.videos if video.name in scores], {}
    for video in workspace.manifest.videos:
        old, masks = before.get(video.name, Results()), [(video.indices.start, video.indices.stop)]
        if video.name in scores or old.from_experiment:
            written = {"masks": masks if video.name in scores else [], "files": old.files, "events": old.events}
            results[video.name] = results_of(video, from_experiment=True, **written)
    masks_are_there = (
        before.get(name) == new and result_files(name, Results(masks=new.masks)) <= present_files(paths, name)
        for name, new in results.items()
    )
    if workspace.is_current("masks", key) and all(masks_are_there):
        return
    for name, new in results.items():
        require_replaceable(workspace, name, new)
    with workspace.stage("masks", key), staging(workspace) as staged:
        tasks = []
        for video in videos:
            moving = np.split(scores[video.name] > 0, chunk_edges(paths, video)[1:-1])
            tasks += [(video.name, video.size, *pair) for pair in zip(video.chunks, moving, strict=True)]
        with progress("Masks", sum(video.frames for video in videos)) as advance:
            for count in runner.map(partial(_write_chunk, paths, staged), tasks):
                advance(count)
        publish(workspace, staged, results)
