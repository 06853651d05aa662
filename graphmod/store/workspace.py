"""A workspace: the folder that holds results, and the manifest that says what in it is current."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from graphmod.config import Config, resolve
from graphmod.errors import GraphmodError, reading
from graphmod.places import files_under, is_remote, storage_errors
from graphmod.store import version_1
from graphmod.store.files import PARTIAL, read_if_present, remove_files, remove_folder, write_bytes
from graphmod.store.fingerprint import digest
from graphmod.store.layout import WORKSPACE_ENTRIES, WORKSPACE_MARKER, Layout
from graphmod.store.lock import locked
from graphmod.store.manifest import VERSION, Chunk, Manifest, Stage, VideoRecord

__all__ = ["STAGE_FILES", "WORKSPACE_ENTRIES", "WORKSPACE_MARKER", "Chunk", "Layout", "VideoRecord", "Workspace"]

REPORT_TABLES = ("categories", "videos", "densities", "runs")
STAGE_FILES = {
    "graph": ["graph/vertices.parquet", "graph/edges.parquet"],
    "sweep": ["results.parquet", "scores.parquet"],
    "report": ["report/index.html", *(f"report/{name}.{kind}" for name in REPORT_TABLES for kind in ("csv", "tex"))],
}
"""The files that each stage of an experiment replaces."""
_TABLE = re.compile(r"(.*/)?\d{6,}-[0-9a-f]{16}-[0-9a-f]{16}\.parquet")


class Workspace:
    def __init__(self, root: Path, create: bool = False) -> None:
        self.paths = Layout(root)
        with storage_errors(root):
            if create and not self.paths.manifest_file.exists():
                if taken := [root / name for name in WORKSPACE_ENTRIES if (root / name).exists()]:
                    raise GraphmodError(f"{taken[0]}: was not written by graphmod; choose another output folder")
                self.manifest = Manifest()
                self.save()
            self.manifest = self._load()

    @property
    def config(self) -> Config:
        """The experiment's settings."""
        return resolve(self.manifest.settings)

    def save(self) -> None:
        text = json.dumps(self.manifest.model_dump(), indent=1, default=datetime.isoformat)
        write_bytes(self.paths.manifest_file, text.encode(), durable=True)

    def is_current(self, stage: str, key: str) -> bool:
        return stage in self.manifest.stages and self.manifest.stages[stage].key == key

    @contextmanager
    def stage(self, name: str, key: str, started: float | None = None) -> Iterator[None]:
        """Record a stage as done under `key` if the block ends well. While it runs, it is not done under any key."""
        self.manifest.stages.pop(name, None)
        with self.writes(*STAGE_FILES.get(name, ())):
            started = started or time.perf_counter()
            yield
            self.manifest.stages[name] = Stage(key=key, seconds=time.perf_counter() - started)

    def require_own(self, *names: str) -> None:
        """Raise if one of these files, by its path in the workspace, is there and is not as graphmod left it."""
        for name in names:
            path, known = self.paths.root / name, self.manifest.files.get(name)
            if known != "" and path.exists() and known != self._hash(name):
                cause = "was not written by graphmod" if known is None else "has been edited"
                raise GraphmodError(f"{path}: {cause}; move it away")

    @contextmanager
    def writes(self, *names: str) -> Iterator[None]:
        """Let the block write these files, unless a user made or edited one. The manifest is saved before and after."""
        self.require_own(*names)
        self.manifest.files |= dict.fromkeys(names, "")
        self.save()
        try:
            yield
        finally:
            for name in names:
                if (self.paths.root / name).exists():
                    self.manifest.files[name] = self._hash(name)
                else:
                    del self.manifest.files[name]
            self.save()

    def remove_unused_tables(self) -> None:
        """Leave only current tables in nodes/ and regions/, so that either folder can be read as one dataset."""
        manifest = self.manifest
        videos = [*manifest.videos, *manifest.detecting, *(done.video for done in manifest.detections.values())]
        used = {f"{v.name}/{self.paths.table('nodes', v.name, chunk).name}" for v in videos for chunk in v.chunks}
        for folder in (self.paths.root / "nodes", self.paths.root / "regions"):
            remove_files(folder, [name for name in files_under(folder) if _TABLE.fullmatch(name) and name not in used])

    @contextmanager
    def locked(self) -> Iterator["Workspace"]:
        """Keep other commands out, reload the manifest that the last one left, and clear up after a killed one."""
        with storage_errors(self.paths.root), locked(self.paths.root):
            self.manifest = self._load()
            version_1.move_model(self.paths)
            self._remove_leftovers()
            yield self

    def _remove_leftovers(self) -> None:
        root = self.paths.root
        remove_folder(self.paths.staging)
        if not is_remote(root):
            # masks/ and videos/ can be vast. A video's part of them is cleared when its results are replaced.
            folders = set(WORKSPACE_ENTRIES) - {"masks", "videos"}
            names = [f"{folder}/{name}" for folder in folders for name in files_under(root / folder)]
            remove_files(root, list(filter(PARTIAL.fullmatch, [*names, *(path.name for path in root.iterdir())])))

    def _hash(self, name: str) -> str:
        """No one edits a table, and a damaged one must be rebuilt, so tables have no hash."""
        return "" if name.endswith(".parquet") else digest((self.paths.root / name).read_bytes())

    def _load(self) -> Manifest:
        path = self.paths.manifest_file
        if (data := read_if_present(path)) is None:
            raise GraphmodError(f"{self.paths.root}: is not a workspace; make one with `graphmod run DATASET -o WORK`")
        with reading(path, "the manifest", KeyError, TypeError):
            stored = json.loads(data)
            if not isinstance(stored, dict) or stored.get("format") != "graphmod-workspace":
                raise GraphmodError(f"{path}: is not a graphmod manifest")
            if stored.get("version") == 1:
                return version_1.upgraded_manifest(stored, self.paths)
            if stored.get("version") != VERSION:
                raise GraphmodError(f"{path}: has format version {stored.get('version')}; upgrade graphmod to open it")
            return Manifest.model_validate(stored)
