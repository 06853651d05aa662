"""Stage 1: videos in, node tables out."""

import time
from collections.abc import Mapping, Sequence

from graphmod.detection.nodes import NodeBuilder
from graphmod.detection.recognising import upgrade_answers
from graphmod.errors import GraphmodError, IncompleteError
from graphmod.runner import Runner
from graphmod.store.fingerprint import fingerprint
from graphmod.store.workspace import Workspace
from graphmod.video.dataset import Video


def build_nodes(
    workspace: Workspace, videos: Sequence[Video], runner: Runner, bad_entries: Mapping[str, str] | None = None
) -> None:
    """Make the node tables that are missing. A video that cannot be read is recorded, with the `bad_entries`."""
    manifest, started = workspace.manifest, time.perf_counter()
    builder = NodeBuilder(workspace.paths, workspace.config, runner, dict(bad_entries or {}))
    first_passes = builder.open(videos)
    upgrade_answers(workspace, first_passes)
    records = builder.plan(first_passes)
    held = {name.casefold(): (name, results) for name, results in manifest.results.items()}
    for record in records:  # Splits and CDNet know a video by its name, so it cannot take another as in `detect`.
        name, results = held.get(record.name.casefold(), ("", None))
        if results and results.opening and not (name == record.name and results.is_same_video(record)):
            raise GraphmodError(f"{workspace.paths.root}: has results of another video named {name}; use a new folder")
    key = fingerprint(records)
    if builder.missing or not workspace.is_current("nodes", key) or builder.failures != manifest.failures:
        manifest.videos, manifest.failures = records, builder.failures
        with workspace.stage("nodes", key, started):
            manifest.videos = builder.make(records)
            manifest.failures = dict(sorted(builder.failures.items()))
        workspace.remove_unused_tables()
    if not manifest.videos:
        raise IncompleteError(manifest.failures)
