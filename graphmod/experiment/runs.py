"""Every sweep is kept in `runs/NAME`, with all that it was given, so that runs can be compared and repeated."""

import json
import platform
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib import metadata
from itertools import count
from typing import Any

import cv2
import pyarrow as pa
import yaml

from graphmod.config import Config
from graphmod.errors import GraphmodError, reading
from graphmod.experiment.graph import graph_videos, spans_of
from graphmod.experiment.protocols import Trial
from graphmod.store.files import is_whole, read_if_present, read_table, write_bytes, write_table
from graphmod.store.manifest import VERSION
from graphmod.store.workspace import Workspace

_PACKAGES = ("graphmod", "torch", "dgl", "ray", "detectron2", "transformers", "numpy", "scipy", "numba", "av")
_FILES = ("results.parquet", "solves.parquet", "settings.yaml", "run.json")
"""A run's files. The last is written last, so a run that has it is whole."""
_NAME = re.compile(r"\w([\w.,=+ -]{0,78}[\w+-])?")
"""What every file system takes for a folder's name."""
_RECORD = re.compile(r"runs/([^/]+)/run\.json")


def versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "opencv": cv2.__version__}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def read_runs(workspace: Workspace) -> dict[str, dict[str, Any]]:
    """The content of each run's run.json by the run's name, oldest first. Deleting its folder removes a run."""
    runs = {}
    for match in filter(None, map(_RECORD.fullmatch, workspace.manifest.files)):
        if text := read_if_present(path := workspace.paths.root / match[0]):
            with reading(path, "the run's record"):
                runs[match[1]] = json.loads(text)
    return runs


def deciding_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that can change a sweep's results, by their dotted names."""

    def flat() -> Iterator[tuple[str, Any]]:
        for name, value in settings.items():
            if name not in ("cluster", "baselines"):
                yield from (
                    ((f"{name}.{k}", v) for k, v in value.items()) if isinstance(value, dict) else [(name, value)]
                )

    return dict(flat())


def check_name(workspace: Workspace, name: str | None) -> None:
    """Refuse, before any work, a name that no folder can have or that a run of another experiment has."""
    if name is None:
        return
    if not _NAME.fullmatch(name):
        raise GraphmodError(f"run name {name!r}: use up to 80 letters, digits, spaces and `_.,=+-`")
    ours = deciding_settings(_settings(workspace.config)) | {"datasets": workspace.manifest.datasets, "name": name}
    for taken, run in read_runs(workspace).items():
        theirs = deciding_settings(run["settings"]) | {"datasets": run["datasets"], "name": taken}
        changed = [setting for setting in ours | theirs if ours.get(setting) != theirs.get(setting)]
        if changed and taken.casefold() == name.casefold():
            raise GraphmodError(f"run name {name!r}: is taken by a run with another {changed[0]}; choose a new one")


def kept_as(workspace: Workspace, name: str | None) -> str | None:
    """The latest run that is a whole record of the current sweep, and has `name` if that is given."""
    key, folder = workspace.manifest.stages["sweep"].key, workspace.paths.root / "runs"
    same = (
        known for known, run in reversed(read_runs(workspace).items()) if run["key"] == key and name in (None, known)
    )
    return next((known for known in same if all(is_whole(folder / known / file) for file in _FILES[:2])), None)


def keep_run(workspace: Workspace, name: str | None, trials: Sequence[Trial], metrics: dict[str, Any]) -> str:
    """Record the current sweep and return its name, which by default is `run-1`, `run-2` and so on."""
    paths, key, numbered = workspace.paths, workspace.manifest.stages["sweep"].key, map("run-{}".format, count(1))
    name = name or next(free for free in numbered if not (paths.root / "runs" / free).exists())
    videos, folder, settings = graph_videos(workspace), paths.root / "runs" / name, _settings(workspace.config)
    spans = spans_of(workspace, videos)
    record = {
        "format": "graphmod-run",
        "version": VERSION,
        "key": key,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "datasets": workspace.manifest.datasets,
        "seed": workspace.config.seed,
        "settings": settings,
        "versions": versions(),
        "videos": [{"name": v.name, "content": v.content, "first_node": spans[v.name].start} for v in videos],
        "splits": [vars(split) for split in dict.fromkeys(trial.solves[0].split for trial in trials)],
        "metrics": metrics,
    }
    with workspace.writes(*(f"runs/{name}/{file}" for file in _FILES)):
        (folder / "run.json").unlink(missing_ok=True)
        solves = pa.concat_tables(read_table(paths.cached("solves", trial.key)) for trial in trials)
        write_table(folder / "solves.parquet", solves)
        write_table(folder / "results.parquet", read_table(paths.results))
        write_bytes(folder / "settings.yaml", yaml.safe_dump(settings, sort_keys=False).encode())
        write_bytes(folder / "run.json", json.dumps(record, indent=1).encode())
    return name


def _settings(config: Config) -> dict[str, Any]:
    return config.model_dump(mode="json")
