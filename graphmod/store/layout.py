"""Where things lie in a workspace."""

from pathlib import Path
from typing import Literal

from graphmod.places import absolute
from graphmod.store.manifest import Chunk

WORKSPACE_MARKER = "graphmod.json"
WORKSPACE_ENTRIES = (
    *("cache", "nodes", "regions", "graph", "masks", "report", "logs", "videos", "detect-models", "runs"),
    *("results.parquet", "scores.parquet", "answers.json", "events.csv", "tracks.csv", "counts.csv", "best.yaml"),
)
"""What graphmod writes beside a workspace's marker. None of it is ever read as a video."""


def mask_name(index: int) -> str:
    """CDNet's name for the mask of the frame at `index`, counted from 0."""
    return f"bin{index + 1:06}.png"


class Layout:
    """The paths of one workspace. Workers get this, and never the manifest."""

    def __init__(self, root: Path) -> None:
        self.root = absolute(root)
        self.manifest_file = self.root / WORKSPACE_MARKER
        self.vertices, self.edges = self.root / "graph" / "vertices.parquet", self.root / "graph" / "edges.parquet"
        self.results, self.scores = self.root / "results.parquet", self.root / "scores.parquet"
        self.report = self.root / "report" / "index.html"
        self.answers, self.events = self.root / "answers.json", self.root / "events.csv"
        self.tracks, self.counts = self.root / "tracks.csv", self.root / "counts.csv"
        self.models = self.root / "detect-models"
        self.staging = self.root / ".graphmod-staging"
        """New results wait here until they are whole."""

    def cached(self, kind: str, key: str) -> Path:
        return self.root / "cache" / kind / f"{key}.parquet"

    def table(self, kind: Literal["nodes", "regions"], video: str, chunk: Chunk) -> Path:
        return self.root / kind / video / f"{chunk.start + 1:06}-{chunk.key}-{chunk.truth_key}.parquet"

    def outputs(self, video: str) -> Path:
        return self.root / "videos" / video

    def masks(self, video: str) -> Path:
        return self.root / "masks" / video

    def mask(self, video: str, index: int) -> Path:
        return self.masks(video) / mask_name(index)
