"""A workspace: the folder that holds a run, and the manifest that says what in it is current."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from graphmod.config import Config, resolve
from graphmod.errors import GraphmodError, reading
from graphmod.places import absolute
from graphmod.store.files import write_bytes
from graphmod.store.lock import locked

WORKSPACE_MARKER = "graphmod.json"
WORKSPACE_ENTRIES = (
    *("cache", "nodes", "regions", "graph", "masks", "report", "logs", "videos"),
    *("results.parquet", "scores.parquet", "answers.json", "events.csv", "best.yaml"),
)
"""What graphmod writes beside a workspace's marker. None of it is ever read as a video."""
VERSION = 1
"""The format of the manifest and of every table in a workspace."""


class _Record(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Chunk(_Record):
    start: int
    """The first frame, counted from 0."""
    stop: int
    """One past the last frame."""
    key: str
    """Fingerprint of the frames and settings behind its instances and features."""
    truth_key: str
    """Fingerprint of the truth behind its labels."""

    @property
    def indices(self) -> range:
        return range(self.start, self.stop)


class VideoRecord(_Record):
    name: str
    category: str
    labelled: bool
    """Whether it has truth."""
    ucsd: bool = False
    """Whether it belongs to the UCSD dataset."""
    key: str = ""
    """Fingerprint of its frames."""
    content: str = ""
    """Hash of how it begins. Unlike the key, it survives moving or copying the video."""
    size: tuple[int, int] = (0, 0)
    """Height and width."""
    chunks: list[Chunk] = []

    @property
    def frames(self) -> int:
        return sum(len(chunk.indices) for chunk in self.chunks)


class Stage(_Record):
    key: str
    """Fingerprint of everything that the stage's output depends on."""
    seconds: float
    """Wall time of the call that finished it."""


class Manifest(_Record):
    """The content of graphmod.json."""

    format: Literal["graphmod-workspace"] = "graphmod-workspace"
    version: int = VERSION
    datasets: list[str] = []
    settings: dict[str, Any] = {}
    """The settings that the user gave, without defaults."""
    videos: list[VideoRecord] = []
    failures: dict[str, str] = {}
    """Why each video that was left out failed."""
    stages: dict[str, Stage] = {}
    masks: list[str] = []
    """The videos whose masks graphmod may have written."""
    outputs: list[str] = []
    """The videos whose other outputs `detect` may have written."""


class Layout:
    """Where things lie in a workspace. Workers get this, and never the manifest."""

    def __init__(self, root: Path) -> None:
        self.root = absolute(root)
        self.manifest_file = self.root / WORKSPACE_MARKER
        self.vertices, self.edges = self.root / "graph" / "vertices.parquet", self.root / "graph" / "edges.parquet"
        self.results, self.scores = self.root / "results.parquet", self.root / "scores.parquet"
        self.report = self.root / "report" / "index.html"
        self.answers, self.events = self.root / "answers.json", self.root / "events.csv"
        self.model = self.root / "cache" / "model.safetensors"

    def cached(self, kind: str, key: str) -> Path:
        return self.root / "cache" / kind / f"{key}.parquet"

    def table(self, kind: Literal["nodes", "regions"], video: str, chunk: Chunk) -> Path:
        return self.root / kind / video / f"{chunk.start + 1:06}-{chunk.key}-{chunk.truth_key}.parquet"

    def outputs(self, video: str) -> Path:
        return self.root / "videos" / video

    def masks(self, video: str) -> Path:
        return self.root / "masks" / video

    def mask(self, video: str, index: int) -> Path:
        return self.masks(video) / f"bin{index + 1:06}.png"


class Workspace:
    def __init__(self, root: Path, create: bool = False) -> None:
        self.paths = Layout(root)
        if create and not self.paths.manifest_file.exists():
            if taken := [name for name in WORKSPACE_ENTRIES if (root / name).exists()]:
                raise GraphmodError(f"{root / taken[0]}: was not written by graphmod; choose another output folder")
            self.manifest = Manifest()
            self.save()
        self.manifest = self._load()

    @property
    def config(self) -> Config:
        return resolve(self.manifest.settings)

    def save(self) -> None:
        write_bytes(self.paths.manifest_file, json.dumps(self.manifest.model_dump(), indent=1).encode(), durable=True)

    def is_current(self, stage: str, key: str) -> bool:
        return stage in self.manifest.stages and self.manifest.stages[stage].key == key

    @contextmanager
    def stage(self, name: str, key: str, started: float | None = None) -> Iterator[None]:
        """Record a stage as done under `key` if the block ends well. While it runs, it is not done under any key."""
        self.manifest.stages.pop(name, None)
        self.save()
        started = started or time.perf_counter()
        yield
        self.manifest.stages[name] = Stage(key=key, seconds=time.perf_counter() - started)
        self.save()

    @contextmanager
    def locked(self) -> Iterator["Workspace"]:
        """Keep other commands out, and reload the manifest that the last one left."""
        with locked(self.paths.root):
            self.manifest = self._load()
            yield self

    def _load(self) -> Manifest:
        path = self.paths.manifest_file
        if not path.exists():
            raise GraphmodError(f"{self.paths.root}: is not a workspace; make one with `graphmod run DATASET -o WORK`")
        with reading(path, "the manifest"):
            stored = json.loads(path.read_bytes())
            if not isinstance(stored, dict) or stored.get("format") != "graphmod-workspace":
                raise GraphmodError(f"{path}: is not a graphmod manifest")
            if stored.get("version") != VERSION:
                raise GraphmodError(f"{path}: has format version {stored.get('version')}; upgrade graphmod to open it")
            return Manifest.model_validate(stored)
