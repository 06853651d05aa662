"""Which model serves a command, and the settings that come with it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphmod.config import NODE_SETTINGS, Config, merge, resolve
from graphmod.errors import GraphmodError
from graphmod.features.sets import LEARNED
from graphmod.learn.model import Model, load_model, shipped_model
from graphmod.places import Place, place
from graphmod.segment.base import BUILT_IN
from graphmod.store.fingerprint import fingerprint
from graphmod.store.manifest import VideoRecord
from graphmod.store.workspace import Workspace


def node_settings(config: Config) -> dict[str, Any]:
    """The settings that decide a video's nodes, as JSON values."""
    return config.model_dump(mode="json", include=set(NODE_SETTINGS))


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
    if not set(model.card.columns) <= set(LEARNED.get(resolve(merged).features, ())):
        raise GraphmodError(f"{file or name}: the model was trained on other features")
    return model, merged


def _shipped_for(segmenter: str) -> Model:
    """`fast` was fitted to motion blobs. `accurate` has seen still objects too, which other segmenters also give."""
    return load_model(shipped_model("fast" if segmenter.lower() == "motion" else "accurate"))


def keep_model(workspace: Workspace, model: Model) -> str:
    """Copy a model into a workspace, for `label` and `train`, and return its file name there."""
    name = f"{fingerprint(model.card, model.arrays)}.safetensors"
    model.save(workspace.paths.models / name)
    return name


@dataclass(frozen=True)
class StoredVideo:
    """A video whose nodes are in a workspace."""

    record: VideoRecord
    settings: dict[str, Any]
    """Those that made its nodes."""
    model_file: Path | None = None
    """The model that `detect` used on it."""

    def load_model(self) -> Model:
        """The model that `detect` used, or else the one that it would use with these settings."""
        file = self.model_file if self.model_file and self.model_file.exists() else None
        if file is None and self.settings["features"] != "invariant":
            raise GraphmodError(f"{self.record.name}: no model fits its features; use --features invariant")
        return choose_model(None, file, self.settings)[0]


def stored_videos(workspace: Workspace) -> list[StoredVideo]:
    """The experiment's videos, if their nodes are finished, and then those of `detect`, the latest last."""
    manifest, settings = workspace.manifest, node_settings(workspace.config)
    videos = [StoredVideo(record, settings) for record in manifest.videos if "nodes" in manifest.stages]
    for done in manifest.detections.values():
        videos.append(StoredVideo(done.video, done.settings, workspace.paths.models / done.model))
    if not videos:
        raise GraphmodError(f"{workspace.paths.root}: its nodes are unfinished; repeat the command that began them")
    return videos


def known_classes(given: Collection[str], config: Config) -> frozenset[str]:
    """The class names that a user gave, in lower case. One that the segmenter never gives is an error."""
    names = frozenset(name.strip().lower() for name in (given.split(",") if isinstance(given, str) else given))
    if names and config.segmenter == "motion":
        raise GraphmodError("classes: the fast preset does not name what moves; use the accurate preset")
    if names and config.segmenter == "sam":
        from graphmod.segment.networks import DETECTOR, class_names

        if unknown := names - (known := class_names(config.segmenter_options.get("detector", DETECTOR))):
            raise GraphmodError(f"classes: the detector has no {min(unknown)!r}; it knows {', '.join(sorted(known))}")
    return names
