"""Find the moving objects in unseen videos by spreading a few labels over a graph of instances."""

from importlib import import_module
from typing import Any

# Resolved on first use, so that `graphmod --help` does not wait for torch.
_EXPORTS = {
    "Config": "graphmod.config",
    "GraphmodError": "graphmod.errors",
    "IncompleteError": "graphmod.errors",
    "Instance": "graphmod.instances",
    "build_graph": "graphmod.api",
    "build_nodes": "graphmod.api",
    "detect": "graphmod.detection.detect",
    "evaluate_masks": "graphmod.evaluate.masks",
    "nearest_neighbors": "graphmod.graph.neighbors",
    "plan": "graphmod.api",
    "report": "graphmod.api",
    "run": "graphmod.api",
    "solve_splines": "graphmod.learn.spline",
    "status": "graphmod.pipeline.status",
    "trainable": "graphmod.tuning",
    "tune": "graphmod.tuning",
    "sweep": "graphmod.api",
    "train": "graphmod.detection.train",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'graphmod' has no attribute {name!r}")
    return getattr(import_module(_EXPORTS[name]), name)
