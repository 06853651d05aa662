"""Train each preset's GCN on the nodes that the finished proposer gives on fresh staged clips."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from graphmod.config import resolve
from graphmod.detection.models import node_settings
from graphmod.detection.opening import opened
from graphmod.experiment.nodes import build_nodes
from graphmod.experiment.train import examples_of
from graphmod.features.columns import VECTOR_COLUMNS
from graphmod.graph.build import TrackedNodes
from graphmod.learn.fitting import Effort, Example, fit_model, untrained_model
from graphmod.learn.model import Card, Model
from graphmod.threads import cores
from training.staging.clip import Stock
from training.staging.video import staged_video

MIX = {"davis": 0.13, "fixed": 0.07, "ucsd": 0.04, "drone": 0.12, "nuisance": 0.36, "still": 0.2, "generated": 0.08}
"""Richer in false leads than the proposer's mix, since rejecting them is the graph's job."""
_HELD_BACK_EVERY = 4
"""Every this-many-th clip is of footage that the proposer has never seen, where it errs as it does for users."""
_LEAST_PEAK = 0.6
"""As in `Card`: a probability of 0.8."""
_EDGE_DROPOUTS = (0.0, 0.3)
"""A network is fitted with each. They err on different footage, so their mean is seldom sure and wrong."""
_WORTH_RAY = 20
"""Fewer clips than this take less time than Ray's start."""
_FIRST_SEED = 50_000_000
"""Far from the seeds of the proposer's examples."""


@dataclass(frozen=True)
class Clips:
    count: int
    longest: int
    """In frames."""


def staged_examples(stock: Stock, held_back: Stock, clips: Clips, work: Path, **settings: str) -> list[Example]:
    """The graphs of staged clips, and the pixels under their nodes. The workspace `work` keeps what is done."""
    videos = []
    for seed in range(_FIRST_SEED, _FIRST_SEED + clips.count):
        source = stock if seed % _HELD_BACK_EVERY else held_back
        videos.append(staged_video(source, seed, source.draw_kind(np.random.default_rng(seed), MIX), clips.longest))
    ray = "local" if cores() > 1 and clips.count > _WORTH_RAY else "off"
    with opened(work, ray, settings, []) as (
        workspace,
        runner,
    ):
        build_nodes(workspace, videos, runner)
        examples = list(examples_of(workspace).values())
    return examples + [_ending(example) for example in examples]


def _ending(example: Example) -> Example:
    """The last third of a clip, which has forgotten how its objects came there, as a stream does in the end."""
    graph, rows = example.graph, slice(2 * len(example.pixels) // 3, None)
    arrays: dict[str, Any] = {
        name: value[rows] for name, value in vars(graph.nodes).items() if isinstance(value, np.ndarray)
    }
    return Example(
        TrackedNodes.of(replace(graph.nodes, **arrays), graph.tracks[rows]), example.pixels[rows], example.weight / 5
    )


def fit_preset(
    preset: str, examples: Sequence[Example], trained_on: dict[str, str], effort: Effort, edges: bool = True
) -> Model:
    """A model from scratch. `trained_on` gives the content id of each real video behind it or its proposer."""
    card = Card(
        settings=node_settings(resolve({"preset": preset, "proposer": "tuned"})),
        columns=list(VECTOR_COLUMNS),
        least_peak=_LEAST_PEAK,
        trained_on=sorted(trained_on),
        seen=sorted(trained_on.values()),
        nodes=sum(int(example.pixels.any(1).sum()) for example in examples),
    )
    start = untrained_model(card, examples)
    efforts = (replace(effort, edge_dropout=share) for share in _EDGE_DROPOUTS)
    return _averaged([fit_model(examples, start, seed, own, edges) for seed, own in enumerate(efforts)])


def _averaged(members: Sequence[Model]) -> Model:
    """One wider network whose logit is the mean of the members'. They must share their scaling."""
    parts = {name: [member.arrays[name] for member in members] for name in members[0].arrays}
    kernels = np.einsum("mlrij,mn->lrminj", parts["convolution"], np.eye(len(members)))  # Block diagonal.
    merged = {name: np.concatenate(parts[name], -1) for name in ("hidden", "hidden_bias", "convolution_bias", "output")}
    width = len(merged["output"])
    merged["convolution"] = kernels.reshape(*kernels.shape[:2], width, width).astype(np.float32)
    merged["output"], merged["output_bias"] = merged["output"] / len(members), np.mean(parts["output_bias"], 0)
    return Model(members[0].card, members[0].arrays | merged)


def with_total_weight(examples: Sequence[Example], total: float) -> list[Example]:
    scale = total / sum(example.weight for example in examples)
    return [replace(example, weight=scale * example.weight) for example in examples]
