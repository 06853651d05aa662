"""Find the moving objects in unseen videos by spreading a few labels over a graph of instances."""

from importlib import import_module
from typing import Any

# Resolved on first use, so that `graphmod --help` does not wait for torch.
_EXPORTS = {
    "Config": "graphmod.config",
    "Detector": "graphmod.detection.detector",
    "GraphmodError": "graphmod.errors",
    "IncompleteError": "graphmod.errors",
    "Instance": "graphmod.instances",
    "build_graph": "graphmod.experiment.api",
    "build_nodes": "graphmod.experiment.api",
    "detect": "graphmod.detection.api",
    "evaluate_masks": "graphmod.experiment.evaluate",
    "load_graph": "graphmod.experiment.graph_data",
    "nearest_neighbors": "graphmod.graph.knn.neighbors",
    "plan": "graphmod.experiment.api",
    "report": "graphmod.experiment.api",
    "run": "graphmod.experiment.api",
    "solve_splines": "graphmod.learn.spline",
    "status": "graphmod.experiment.status",
    "trainable": "graphmod.experiment.tuning",
    "tune": "graphmod.experiment.tuning",
    "sweep": "graphmod.experiment.api",
    "watch": "graphmod.detection.watching",
    "train": "graphmod.experiment.train",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'graphmod' has no attribute {name!r}")
    return getattr(import_module(_EXPORTS[name]), name)
