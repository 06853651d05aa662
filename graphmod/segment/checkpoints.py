"""Read a detectron2 network's weights, and refuse those that are unsafe or are not exactly that network's."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from graphmod.errors import GraphmodError, reading

_ZOO = ("https://dl.fbaipublicfiles.com/detectron2/", "detectron2://")
"""The official model zoo, whose files are the only ones that are unpickled."""
_FROM_CONFIG = ("pixel_mean", "pixel_std", "anchor_generator.cell_anchors")
"""Older checkpoints hold these, which detectron2 now takes from the config."""
_ADVICE = "set segmenter_options.weights to a trained detector's"


def load_weights(network: torch.nn.Module, weights: str, download: Callable[[str], str]) -> None:
    """Load a file or URL. `download` gives the local path of a file of the zoo."""
    if not weights or "/ImageNetPretrained/" in weights:
        raise GraphmodError(f"{weights or 'the config'}: gives no weights for the detector's heads; {_ADVICE}")
    with reading(weights, "the weights", pickle.UnpicklingError, RuntimeError, safetensors.SafetensorError):
        stored = _read(weights, download)
        state = stored.get("model", stored)
        tensors = {
            name: torch.as_tensor(state[name]) for name in state if not any(map(name.__contains__, _FROM_CONFIG))
        }
        lacking, extra = network.load_state_dict(tensors, strict=False)
    for names, fault in ((lacking, "lacks"), (extra, "has weights that the network has no place for:")):
        if names:
            raise GraphmodError(f"{weights}: does not fit the config; it {fault} {names[0]} and {len(names) - 1} more")


def _read(weights: str, download: Callable[[str], str]) -> dict[str, Any]:
    if weights.lower().endswith(".pkl"):
        if not weights.startswith(_ZOO) or ".." in weights:
            raise GraphmodError(f"{weights}: a pickle can run code; convert it as docs/segmenters.md shows")
        return pickle.loads(Path(download(weights)).read_bytes(), encoding="latin1")
    if weights.startswith("https://"):
        return torch.hub.load_state_dict_from_url(weights, map_location="cpu", weights_only=True)
    if weights.lower().endswith(".safetensors"):
        return safetensors.torch.load_file(weights)
    return torch.load(download(weights) if weights.startswith(_ZOO) else weights, "cpu", weights_only=True)
