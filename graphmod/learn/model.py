"""A portable model: what labelled nodes taught, in one small file without pickles."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors
import safetensors.numpy
from pydantic import BaseModel, Field

from graphmod.errors import GraphmodError, reading
from graphmod.motion.proposer import WEIGHTS
from graphmod.store.files import write_bytes

VERSION = 1
MAX_BYTES = 1 << 28
_SHAPES = {
    "mean": "d",
    "deviation": "d",
    "hidden": "dh",
    "hidden_bias": "h",
    "output": "h",
    "output_bias": "1",
    "examples": "ed",
    "example_labels": "e",
}
"""Each array and its sides: d columns, h hidden units, e examples."""


class Card(BaseModel):
    """What a model is and what it was trained on."""

    format: Literal["graphmod-model"] = "graphmod-model"
    version: int = VERSION
    settings: dict[str, Any]
    """The segmenter, its options, the proposer and the feature set that made its nodes."""
    columns: list[str]
    trained_on: list[str]
    """The videos whose truth or answers it saw."""
    nodes: int
    smoothing: float = Field(10.0, ge=0, le=1e3)
    """The weight of track edges in a new video's graph."""
    neighbours: int = Field(10, ge=1, le=500)
    epsilon: float = Field(0.1, ge=1e-3, le=1e3)
    """With `neighbours`, decides how far an answer or an example reaches."""


@dataclass(frozen=True)
class Model:
    """A one-layer network gives each node a first score, and the examples join a new video's graph as labels."""

    card: Card
    arrays: dict[str, np.ndarray]

    def scaled(self, vectors: np.ndarray) -> np.ndarray:
        return np.clip((vectors - self.arrays["mean"]) / self.arrays["deviation"], -4, 4)

    def prior(self, scaled: np.ndarray) -> np.ndarray:
        """Each node's score from its own vector alone, from -1 (static) to 1 (moving)."""
        hidden = np.maximum(scaled @ self.arrays["hidden"] + self.arrays["hidden_bias"], 0)
        return np.tanh((hidden @ self.arrays["output"] + self.arrays["output_bias"]) / 2)

    def save(self, path: Path) -> None:
        arrays = {name: np.ascontiguousarray(array, np.float32) for name, array in self.arrays.items()}
        write_bytes(path, safetensors.numpy.save(arrays, {"card": self.card.model_dump_json()}))


def shipped_model(preset: str) -> Path:
    return WEIGHTS / f"{preset}.safetensors"


def load_model(path: Path) -> Model:
    with reading(path, "the model", safetensors.SafetensorError, KeyError, TypeError, AttributeError, RecursionError):
        if path.stat().st_size > MAX_BYTES:
            raise GraphmodError(f"{path}: is larger than any graphmod model ({MAX_BYTES >> 20} MiB)")
        data = path.read_bytes()
        arrays = safetensors.numpy.load(data)
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        stored = json.loads(header.get("__metadata__", {}).get("card", "{}"))
        if stored.get("format") != "graphmod-model":
            raise GraphmodError(f"{path}: is not a graphmod model")
        if stored.get("version") != VERSION:
            raise GraphmodError(f"{path}: has format version {stored.get('version')}; upgrade graphmod to use it")
        card = Card.model_validate(stored)
        sides = {"d": len(card.columns), "1": 1, "h": len(arrays["output"]), "e": len(arrays["examples"])}
        for name, shape in _SHAPES.items():
            if arrays[name].shape != tuple(sides[side] for side in shape) or not np.isfinite(arrays[name]).all():
                raise ValueError(f"its array {name} is damaged")
        if not (arrays["deviation"] > 0).all():
            raise ValueError("its array deviation is damaged")
    return Model(card, arrays)
