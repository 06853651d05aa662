"""Every setting, its default and its limits. Presets and protocols are named sets of these values."""

from __future__ import annotations

import json
import reprlib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from graphmod.errors import GraphmodError, read_small, reading

MAX_CONFIG_VALUES = 100_000


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    """Accept `a,b` and a lone value where a list is expected."""
    if isinstance(value, str):
        value = value.replace(",", " ").replace(";", " ").split()
    return [value] if isinstance(value, int | float) else value


def _percent(value: Any) -> Any:
    return float(f"{value[:-1]}e-2") if isinstance(value, str) and value.endswith("%") else value


def _distinct(value: Any) -> Any:
    return tuple(dict.fromkeys(value))


def _one_of(*built_in: str) -> Callable[[str], str]:
    """A check for a built-in name in any letter case, or a user's `module:Class`."""

    def check(name: str) -> str:
        if ":" not in name and _lower(name) not in built_in:
            raise ValueError(f"expected {', '.join(built_in)} or module:Class")
        return name.strip() if ":" in name else _lower(name)

    return check


AnyCase = BeforeValidator(_lower)
Listed = (BeforeValidator(_listed), AfterValidator(_distinct))
Learner = Annotated[str, AfterValidator(_one_of("spline", "gcn", "inductive"))]
PerSplit = Literal["learners", "graph", "gcn", "spline", "inductive", "learner_options", "balance"]
"""The settings that may differ between the splits of one run."""
Share = Annotated[float, Field(gt=0, le=1), BeforeValidator(_percent)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


class GraphConfig(_Section):
    k: int = Field(30, ge=1, le=500)
    """Nearest neighbours per node."""
    cross_k: int = Field(10, ge=0, le=500)
    """Further neighbours per node, all in other videos. The papers have none."""
    engine: Annotated[Literal["cells", "pynndescent"], AnyCase] = "cells"
    """How neighbours are found in a large table. Small tables are searched exactly."""
    track_weight: float = Field(0.1, ge=0)
    """Weight of the edges along a track, with invariant features."""
    overlap_weight: float = Field(0.0, ge=0)
    """Weight of the edges between overlapping instances of one frame. No preset gains by them."""


class GcnConfig(_Section):
    layers: int = Field(2, ge=1, le=16)
    """Graph convolutions, the output layer included."""
    width: int = Field(16, ge=1, le=1024)
    """Feature maps in each hidden layer."""
    dropout: float = Field(0.5, ge=0, lt=1)
    """Dropout on hidden layers."""
    input_dropout: float = Field(0.0, ge=0, lt=1)
    """Dropout on the raw features. Above 0, trials cannot share the first product and run far slower."""
    normalize: Annotated[Literal["none", "rows", "columns"], AnyCase] = "none"
    """Scale each row to unit L1 norm, or each column to zero mean and unit variance."""
    learning_rate: float = Field(0.01, gt=0)
    """Adam's step size."""
    weight_decay: float = Field(5e-4, ge=0)
    """L2 penalty on the first layer's weights."""
    epochs: int = Field(600, ge=1)
    """Most epochs per trial."""
    patience: int = Field(10, ge=1)
    """Stop after this many epochs without a lower validation loss."""
    backend: Annotated[Literal["auto", "dgl", "torch"], AnyCase] = "auto"
    """Who multiplies by the graph. `auto` gives DGL the output layer, if it is installed and the device is a CPU."""


class SplineConfig(_Section):
    epsilon: float = Field(0.2, ge=0)
    """Added to the Laplacian's diagonal."""
    beta: float = Field(1.0, gt=0, le=16)
    """Power of the shifted Laplacian."""


class InductiveConfig(_Section):
    steps: int | None = Field(None, ge=1, le=100_000)
    """Steps by which the shipped model is fitted further. By default few, so that it keeps what it knows."""
    learning_rate: float | None = Field(None, gt=0, le=1)
    """Their size."""


class ClusterConfig(_Section):
    gpu_share: float = Field(0.25, gt=0, le=1)
    """The part of a GPU that each worker asks for. Several workers on one GPU keep it fed while others decode."""
    require_gpu: bool = False
    """Ask for GPUs even while the cluster has none, so that an autoscaler starts some."""
    max_workers: int | None = Field(None, ge=1)
    """Most workers at once. By default, as many as fit."""
    patience: float = Field(900, gt=0)
    """Seconds to wait for a first worker to be placed before that is an error."""


class Tuned(_Section):
    test: tuple[str, ...]
    """The videos that took no part in choosing these settings."""
    settings: dict[PerSplit, Any]


class Config(_Section):
    """Settings of a run."""

    preset: Annotated[Literal["fast", "accurate", "paper"], AnyCase] = "fast"
    """A set of defaults for the segmenter, features and graph."""
    segmenter: str = "motion"
    """A built-in segmenter's name, or `module:Class` for your own."""
    segmenter_options: dict[str, Any] = {}
    """Keyword arguments of the segmenter."""
    proposer: str = "tuned"
    """The motion proposer: `tuned`, `generated` (which has seen no real video, and finds less) or an ONNX file."""
    features: Annotated[str, AfterValidator(_one_of("invariant", "paper"))] = "invariant"
    """The feature set: `invariant`, `paper`, or `module:Class` for your own."""
    scenes: int | None = Field(None, ge=0, le=1000)
    """Generated scenes that lend their labels. By default 24 if fewer than two videos have truth, else none."""
    graph: GraphConfig = GraphConfig()

    protocol: Annotated[Literal["folds", "graphmod-net", "graphbgs", "ucsd"], AnyCase] = "folds"
    """How videos are split, and a set of defaults for the learners and their labels."""
    splits: Path | None = None
    """A JSON, YAML or CSV file of splits, in place of the protocol's own."""
    learners: Annotated[tuple[Learner, ...], *Listed] = Field(("spline", "gcn", "inductive"), min_length=1)
    """Which learners run: these, or `module:Class` for your own. `inductive` needs the invariant features."""
    learner_options: dict[str, Any] = {}
    """Keyword arguments of your own learner."""
    sampling: Annotated[Literal["node", "frame"], AnyCase] = "node"
    """Whether training labels are drawn as single nodes or as whole frames."""
    densities: Annotated[tuple[Share, ...], *Listed] = Field((0.01, 0.05, 0.2), min_length=1)
    """Shares of all nodes, or of each training video's frames, that are labelled."""
    repetitions: int = Field(3, ge=1, le=1000)
    """Random draws per split and density."""
    validation: float = Field(0.01, gt=0, lt=1)
    """Share of all nodes held back to stop the GCN. With no video held out, they also choose each split's run."""
    hold_out: float = Field(0.34, ge=0, le=0.5)
    """Share of a split's training videos that give no labels and choose its winner. The papers hold out none."""
    balance: bool = True
    """Give the rarer class's labels more weight; the GCN also gets a bias, and weighs large nodes more."""
    seed: int = Field(0, ge=0)
    """Seeds folds, label draws and the GCN."""
    gcn: GcnConfig = GcnConfig()
    spline: SplineConfig = SplineConfig()
    inductive: InductiveConfig = InductiveConfig()

    baselines: Annotated[tuple[Annotated[Literal["mog2", "knn"], AnyCase], ...], *Listed] = ()
    """OpenCV background subtractors to score beside graphmod in the report."""
    device: Annotated[Literal["auto", "cpu", "cuda"], AnyCase] = "auto"
    """Where networks and learners run. `auto` takes a GPU if there is one, but for learners on narrow features."""
    cluster: ClusterConfig = ClusterConfig()
    per_split: tuple[Tuned, ...] = ()
    """Written by `graphmod tune`: each split's own best settings."""

    @property
    def solving_device(self) -> str:
        """Where a sweep's learners run. On narrow features a GPU saves little, and asking for one leaves CPUs idle."""
        return "cpu" if self.device == "auto" and self.features != "paper" else self.device

    def for_split(self, test: Collection[str]) -> Config:
        """The settings for testing on these videos: ones that were not tuned on any of them."""
        for tuned in self.per_split:
            if set(test) <= set(tuned.test):
                return resolve(merge(self.model_dump(), {str(name): value for name, value in tuned.settings.items()}))
        if seen := set(test).intersection(name for tuned in self.per_split for name in tuned.test):
            raise GraphmodError(f"setting per_split: was tuned with {min(seen)} under other splits; run `tune` again")
        return self


NODE_SETTINGS = ("segmenter", "segmenter_options", "proposer", "features")
"""What decides a video's nodes. A model carries these."""

_AS_PUBLISHED = {"learners": ["spline", "gcn"], "graph": {"cross_k": 0}, "hold_out": 0, "balance": False}
"""Turns off what graphmod adds to the papers' method."""
PRESETS: dict[str, dict[str, Any]] = {
    "fast": {},
    "accurate": {"segmenter": "sam"},
    "paper": {**_AS_PUBLISHED, "segmenter": "detectron2", "features": "paper"},
}

_GRAPHMOD_NET = {**_AS_PUBLISHED, "learners": ["gcn"], "densities": [0.001, 0.005, 0.05, 0.1]}
PROTOCOLS: dict[str, dict[str, Any]] = {
    "folds": {},
    "graphmod-net": _GRAPHMOD_NET,
    "graphbgs": {
        **_AS_PUBLISHED,
        "learners": ["spline"],
        "sampling": "frame",
        "densities": [0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1],
        "repetitions": 5,
    },
    "ucsd": {**_GRAPHMOD_NET, "repetitions": 5},
}


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later layers win, setting by setting within a section. None means "not given"."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for name, value in layer.items():
            if isinstance(value, Mapping) and isinstance(merged.get(name), Mapping):
                merged[name] = {**merged[name], **value}
            elif value is not None:
                merged[name] = value
    return merged


def setting(name: str, value: Any) -> dict[str, Any]:
    """One setting as a layer for `merge`. `gcn.width` names `width` in the section `gcn`."""
    section, _, inner = name.partition(".")
    return {section: {inner: value} if inner else value}


def resolve(settings: Mapping[str, Any]) -> Config:
    """Lay a user's settings over their preset and protocol."""
    try:
        given = Config.model_validate(merge(settings))
        usable = {} if given.features == "invariant" else {"learners": ["spline", "gcn"]}
        config = Config.model_validate(merge(usable, PRESETS[given.preset], PROTOCOLS[given.protocol], settings))
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(part for part in first["loc"] if isinstance(part, str))
        problem = "no such setting" if first["type"] == "extra_forbidden" else first["msg"]
        raise GraphmodError(f"setting {' '.join(name.split())} = {reprlib.repr(first['input'])}: {problem}") from error
    if "inductive" in config.learners and config.features != "invariant":
        raise GraphmodError(f"setting learners: `inductive` needs the invariant features, not {config.features}")
    return config


def read_yaml(path: Path, what: str) -> Any:
    """Parse a small YAML or JSON file."""
    with reading(path, what, yaml.YAMLError, RecursionError):
        text, is_json = read_small(path, what), path.suffix.lower() == ".json"
        # YAML is counted before it is built, since aliases and merges let a small file stand for a vast one.
        values = [json.loads(text) if is_json else yaml.compose(text, yaml.SafeLoader)]
        for value in values:
            values.extend(_members(value))
            if len(values) > MAX_CONFIG_VALUES:
                raise GraphmodError(f"{path}: {what} holds more than {MAX_CONFIG_VALUES:,} values")
        return values[0] if is_json else yaml.safe_load(text)


def _members(value: Any) -> Collection[Any]:
    """What a mapping or a list holds, as JSON or as YAML's nodes."""
    if isinstance(value, yaml.CollectionNode):
        return [inner[1] if isinstance(inner, tuple) else inner for inner in value.value]
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _tidy(settings: dict[Any, Any]) -> dict[str, Any]:
    """Names as the models spell them, whatever their letter case or hyphens."""
    named = {str(name).strip().lower().replace("-", "_"): value for name, value in settings.items()}
    return {name: _tidy(v) if isinstance(v, dict) and not name.endswith("_options") else v for name, v in named.items()}


def read_settings(path: Path) -> dict[str, Any]:
    """The settings in a config file. A relative `splits` path starts from the file's folder."""
    settings = read_yaml(path, "the config file") or {}
    if not isinstance(settings, dict):
        raise GraphmodError(f"{path}: a config file holds `name: value` lines (YAML) or one JSON object")
    settings = _tidy(settings)
    try:
        splits = resolve(settings).splits
    except GraphmodError as error:
        raise GraphmodError(f"{path}: {error}") from error
    return merge(settings, {"splits": splits and path.parent / splits})
