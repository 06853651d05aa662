"""Which model serves a command, and the settings that come with it."""

from collections.abc import Mapping
from typing import Any

from graphmod.config import NODE_SETTINGS, Config, merge, resolve
from graphmod.errors import GraphmodError
from graphmod.features.history import NAMES
from graphmod.features.sets import WIDTHS
from graphmod.learn.model import Model, load_model, shipped_model
from graphmod.places import Place, place
from graphmod.segment.base import BUILT_IN
from graphmod.store.workspace import Workspace


def columns_of(features: str) -> list[str]:
    return list(NAMES) if features == "invariant" else [f"paper_{at}" for at in range(WIDTHS["paper"])]


def choose_model(preset: str | None, file: Place | None, settings: Mapping[str, Any]) -> tuple[Model, dict[str, Any]]:
    """The model from a file or a preset, and the user's settings laid over its own."""
    name = resolve({"preset": preset}).preset
    if file is None and name == "paper":
        raise GraphmodError("the paper preset ships no model; make one with `graphmod train` and pass --model")
    segmenter = resolve(merge(settings, {"preset": preset})).segmenter
    model = _shipped_for(segmenter) if file is None else load_model(place(file))
    own = {key: model.card.settings.get(key) for key in NODE_SETTINGS}
    if settings.get("segmenter") not in (None, own["segmenter"]):
        own["segmenter_options"] = {}
    elif "segmenter" not in settings and own["segmenter"] not in BUILT_IN:  # A file must not choose code to import.
        raise GraphmodError(f"{file}: was trained with the segmenter {own['segmenter']!r}; pass it as --segmenter")
    merged = merge(own, settings)
    if preset and file and resolve({"preset": preset}).segmenter != merged["segmenter"]:
        raise GraphmodError(f"{file}: was trained with the segmenter {own['segmenter']}, which is not preset {name}'s")
    if model.card.columns != columns_of(resolve(merged).features):
        raise GraphmodError(f"{file or name}: the model was trained on other features")
    return model, merged


def workspace_model(workspace: Workspace) -> Model:
    """The model that `detect` used in a workspace, or else the shipped one nearest to its nodes."""
    config: Config = workspace.config
    if workspace.paths.model.exists():
        model = load_model(workspace.paths.model)
        if all(model.card.settings.get(key) == getattr(config, key) for key in ("segmenter", "features")):
            return model
    if config.features != "invariant":
        raise GraphmodError(
            f"{workspace.paths.root}: no model fits its features; make its nodes with --features invariant"
        )
    return _shipped_for(config.segmenter)


def _shipped_for(segmenter: str) -> Model:
    """`fast` was fitted to motion blobs. `accurate` has seen still objects too, which other segmenters also give."""
    return load_model(shipped_model("fast" if segmenter.lower() == "motion" else "accurate"))
