"""The portable model: an inductive GCN in one small file without pickles.

GraphMOD-Net trains on the graph that it is tested on. This one is trained beforehand and applied to a new video's own
graph. It is a relational GCN (Schlichtkrull et al. 2018): with A_r the edges of each kind, a layer maps H to
H + relu(H W_0 + sum over r of A_r H W_r + b).
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors
import safetensors.numpy
import scipy.sparse as sp
from pydantic import BaseModel, Field

from graphmod.errors import GraphmodError, reading
from graphmod.graph.relations import RELATIONS
from graphmod.motion.proposer import WEIGHTS
from graphmod.store.files import write_bytes

VERSION = 2
MAX_BYTES = 1 << 28
_SHAPES = {
    "mean": "d",
    "deviation": "d",
    "hidden": "dh",
    "hidden_bias": "h",
    "convolution": "lrhh",
    "convolution_bias": "lh",
    "output": "h",
    "output_bias": "1",
    "examples": "ed",
    "example_labels": "e",
    "example_scores": "e",
}
"""Each array and its sides: d columns, h hidden units, l layers, r for a node itself and each relation, e examples."""
EXAMPLE_ARRAYS = ("examples", "example_labels", "example_scores")
"""An answered tracklet's mean scaled vector, its answer, and the score that the network had given it."""
_OUTLIER = 4
"""Scaled columns are capped at this many standard deviations."""
_RENAMED_SINCE_1 = {"chance": "probability", "odds": "logit", "backdrop": "background"}


class Card(BaseModel):
    """What a model is and what it was trained on."""

    format: Literal["graphmod-model"] = "graphmod-model"
    version: int = VERSION
    settings: dict[str, Any]
    """The segmenter, its options, the proposer and the feature set that made its nodes."""
    columns: list[str]
    trained_on: list[str]
    """The videos whose truth or answers it saw."""
    seen: list[str] = []
    """The content ids of the public videos that trained it or its proposer."""
    nodes: int
    smoothing: float = Field(0.0, ge=0, le=1e3)
    """The weight with which the network's scores are smoothed along tracks."""
    least_peak: float = Field(0.0, ge=0, le=1)
    """Scores are lowered by this much wherever no node near in time reaches it."""
    neighbours: int = Field(10, ge=1, le=500)
    epsilon: float = Field(0.1, ge=1e-3, le=1e3)
    """With `neighbours`, decides how far an answer or an example reaches."""


def node_logits(weights: Mapping[str, Any], scaled: Any, gathers: Sequence[Callable[[Any], Any]]) -> Any:
    """The GCN on numpy arrays or torch tensors. `gathers` multiply by each of `RELATIONS`, if given."""
    hidden = (scaled @ weights["hidden"] + weights["hidden_bias"]).clip(min=0)
    for (own, *others), bias in zip(weights["convolution"], weights["convolution_bias"], strict=True):
        messages = sum(gather(hidden) @ kernel for gather, kernel in zip(gathers, others, strict=False))
        hidden = hidden + (hidden @ own + messages + bias).clip(min=0)
    return hidden @ weights["output"] + weights["output_bias"]


@dataclass(frozen=True)
class Model:
    """The GCN gives each node a first score, and the examples join a new video's graph as labels."""

    card: Card
    arrays: dict[str, np.ndarray]

    def scaled(self, vectors: np.ndarray, columns: Sequence[str]) -> np.ndarray:
        """Its own columns of vectors that have `columns`, standardised. What was not measured counts as average."""
        place = {name: at for at, name in enumerate(columns)}
        own = vectors[:, [place[name] for name in self.card.columns]]
        return np.nan_to_num(np.clip((own - self.arrays["mean"]) / self.arrays["deviation"], -_OUTLIER, _OUTLIER))

    def scores(self, scaled: np.ndarray, relations: Sequence[sp.csr_array] = ()) -> np.ndarray:
        """Each node's score, from -1 (static) to 1 (moving)."""
        return np.tanh(node_logits(self.arrays, scaled, [matrix.dot for matrix in relations]) / 2)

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
        if stored.get("version") not in (1, VERSION):
            raise GraphmodError(f"{path}: has format version {stored.get('version')}; upgrade graphmod to use it")
        model = Model(Card.model_validate(stored), arrays)
        model = _from_version_1(model) if stored["version"] == 1 else model
        _check(model)
    return model


def _from_version_1(old: Model) -> Model:
    """Version 1 is the same network with no graph layers. Three words in its columns' names have changed."""
    columns = ["_".join(_RENAMED_SINCE_1.get(word, word) for word in name.split("_")) for name in old.card.columns]
    width = len(old.arrays["output"])
    layers = {
        "convolution": np.zeros((0, 1 + len(RELATIONS), width, width), np.float32),
        "convolution_bias": np.zeros((0, width), np.float32),
    }
    model = Model(old.card.model_copy(update={"version": VERSION, "columns": columns}), old.arrays | layers)
    return Model(model.card, model.arrays | {"example_scores": model.scores(old.arrays["examples"])})


def _check(model: Model) -> None:
    arrays = model.arrays
    sides = {"d": len(model.card.columns), "1": 1, "h": len(arrays["output"]), "e": len(arrays["examples"])}
    sides |= {"l": len(arrays["convolution"]), "r": 1 + len(RELATIONS)}
    for name, shape in _SHAPES.items():
        if arrays[name].shape != tuple(sides[side] for side in shape) or not np.isfinite(arrays[name]).all():
            raise ValueError(f"its array {name} is damaged")
    if not (arrays["deviation"] > 0).all():
        raise ValueError("its array deviation is damaged")
