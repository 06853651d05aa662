"""From a learner's name to a learner."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from graphmod.experiment.graph import graph_videos
from graphmod.experiment.inductive import InductiveLearner
from graphmod.experiment.learners import GcnLearner, Learner, SplineLearner
from graphmod.experiment.regions import Regions
from graphmod.experiment.sampling import Sampler
from graphmod.graph.build import TrackedNodes
from graphmod.store.workspace import Workspace


@dataclass(frozen=True)
class Material:
    """What learners are made from, besides the graph's weights."""

    workspace: Workspace
    sampler: Sampler
    regions: Mapping[str, Regions]
    vectors: np.ndarray
    tracks: list[TrackedNodes]


def make_learner(name: str, material: Material, weights: sp.csr_array) -> Learner:
    config, workspace = material.sampler.config, material.workspace
    if name == "spline":
        return SplineLearner(weights, config)
    if name == "gcn":
        return GcnLearner(weights, material.vectors, _relative_sizes(material), config)
    if name == "inductive":
        return InductiveLearner(material.tracks, material.sampler, material.regions)
    from graphmod.experiment.graph_data import Graph, node_table  # pandas is slow to import.
    from graphmod.experiment.own_learner import OwnLearner

    unlabelled = np.zeros(len(material.vectors), np.int8)
    return OwnLearner(
        name, Graph(material.vectors, unlabelled, weights, node_table(workspace, graph_videos(workspace))), config
    )


def _relative_sizes(material: Material) -> np.ndarray:
    """(nodes,): each node's scored pixels over the mean of its video. It is 1 for a node that has none."""
    sizes = np.ones(len(material.vectors), np.float32)
    for name, span in material.sampler.spans.items():
        if (areas := material.regions[name].node_pixels.sum(1)).any():
            sizes[span][areas > 0] = areas[areas > 0] / areas[areas > 0].mean()
    return sizes
