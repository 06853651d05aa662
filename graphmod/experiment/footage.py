"""Figures that take another reading of a video or its truth. Each is cached, so it outlives the footage's place."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphmod.detection.first_pass import FirstPass
from graphmod.detection.recognising import first_passes_of
from graphmod.errors import InputError
from graphmod.progress import progress
from graphmod.runner import Runner
from graphmod.store.files import read_if_present, write_bytes
from graphmod.store.fingerprint import fingerprint
from graphmod.store.workspace import Workspace
from graphmod.threads import in_threads

Measure = Callable[[FirstPass], Any]
"""A picklable function that gives a video's figures as JSON values."""


def measure_videos(
    workspace: Workspace, runner: Runner, label: str, measure: Measure, inputs: Mapping[str, object]
) -> dict[str, Any]:
    """`measure` of each video named in `inputs`, which holds what its figure depends on besides its frames and truth.

    A video is left out if its figure is not in the cache, and its footage or truth has changed or cannot be read.
    """
    records = [video for video in workspace.manifest.videos if video.name in inputs]
    keys = {
        video.name: fingerprint(label, video.key, video.chunks[0].truth_key, inputs[video.name]) for video in records
    }
    files = {name: workspace.paths.cached("figures", key).with_suffix(".json") for name, key in keys.items()}
    found = {name: json.loads(text) for name, file in files.items() if (text := read_if_present(file))}
    if missing := [video for video in records if video.name not in found]:
        opened = first_passes_of(workspace, missing)
        tasks = [
            (first_pass, files[video.name])
            for video in missing
            if (first_pass := opened.get(video.name)) and _truth_key(first_pass) == video.chunks[0].truth_key
        ]
        with progress(label, len(tasks)) as advance:
            for figures in (runner.map if runner.clustered else in_threads)(_Cached(measure), tasks):
                found |= figures
                advance(1)
    return found


def _truth_key(first_pass: FirstPass) -> str | None:
    try:
        return fingerprint(first_pass.video.truth and first_pass.video.truth.sources())
    except InputError:
        return None


@dataclass(frozen=True)
class _Cached:
    measure: Measure

    def __call__(self, task: tuple[FirstPass, Path]) -> dict[str, Any]:
        first_pass, file = task
        try:
            figures = self.measure(first_pass)
        except InputError:
            return {}
        write_bytes(file, json.dumps(figures).encode())
        return {first_pass.video.name: figures}
