"""`graphmod.train`: a portable model from a workspace's truth and answers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from graphmod.config import Config, resolve
from graphmod.detection.models import StoredVideo, columns_of, node_settings, stored_videos
from graphmod.errors import GraphmodError
from graphmod.experiment.graph import finished_videos, tracked_nodes
from graphmod.experiment.sweep import load_regions
from graphmod.learn.classify import with_answers
from graphmod.learn.fitting import LabelledNodes, fit_network
from graphmod.learn.model import Card, Model, load_model
from graphmod.places import Place, place, storage_errors
from graphmod.store.answers import read_answers, video_answers
from graphmod.store.workspace import Workspace
from graphmod.synthetic.catalogue import GENERATED

_SAME_EXAMPLE = 1e-3
"""Examples that differ by less in every standardised column differ by rounding alone."""


def labelled_nodes_of(workspace: Workspace) -> dict[str, LabelledNodes]:
    """What each video with truth teaches: its nodes that lie on scored pixels."""
    examples = {}
    for video in (video for video in finished_videos(workspace) if video.labelled):
        pixels = load_regions(workspace.paths, video).node_pixels
        if (known := pixels.any(1)).any():
            examples[video.name] = LabelledNodes(
                tracked_nodes(workspace, video).vectors[known], pixels[known], video.category == GENERATED
            )
    return examples


def fit_model(examples: Sequence[tuple[str, LabelledNodes]], config: Config) -> Model:
    card = Card(
        settings=node_settings(config),
        columns=columns_of(config.features),
        trained_on=sorted({name for name, _ in examples}),
        nodes=sum(len(nodes.vectors) for _, nodes in examples),
    )
    return Model(card, fit_network([nodes for _, nodes in examples], config.seed))


def train(work: Place, output: Place, **settings: Any) -> Path:
    """Write a model for `detect` and return its path.

    With truth in the workspace, the network is fitted afresh. Without, the model that the workspace used is kept.
    Either way, answered nodes become examples that join the graph of every video that the model is used on.
    Of the settings, `graph.k` and `spline.epsilon` shape that graph.
    """
    config, path = resolve(settings), place(output, changing=True)
    shape: dict[str, Any] = {"neighbours": config.graph.k} if "k" in settings.get("graph", ()) else {}
    shape |= (
        {"epsilon": float(np.clip(config.spline.epsilon, 1e-3, 1e3))} if "epsilon" in settings.get("spline", ()) else {}
    )
    with storage_errors(path):
        exists = path.exists()
    if exists:
        try:
            load_model(path)
        except GraphmodError as error:
            raise GraphmodError(f"{path}: exists and is not a graphmod model; choose another name") from error
    with Workspace(place(work, changing=True)).locked() as workspace:
        model = _learned(workspace)
        Model(model.card.model_copy(update=shape), model.arrays).save(path)
    return path


def _learned(workspace: Workspace) -> Model:
    paths, answers = workspace.paths, read_answers(workspace.paths)
    labelled = [(video, video_answers(paths, video.record, answers)) for video in stored_videos(workspace)]
    answered = [(video, labels) for video, labels in labelled if labels.any()]
    if truths := labelled_nodes_of(workspace) if workspace.manifest.videos else {}:
        model, settings = fit_model(list(truths.items()), workspace.config), node_settings(workspace.config)
    elif answered:
        model, settings = answered[-1][0].load_model(), answered[-1][0].settings
    else:
        raise GraphmodError(f"{paths.root}: has no truth and no answers to learn from; try `graphmod label`")

    def fits(video: StoredVideo) -> bool:
        return all(video.settings[name] == settings[name] for name in ("segmenter", "features"))

    taught = [video.record for video, _ in answered if fits(video)]
    for video, labels in answered:
        if fits(video):
            model = with_answers(model, paths, video.record, labels)
        elif not any(map(video.record.has_content_of, taught)):
            raise GraphmodError(
                f"{video.record.name}: has answers, but not the model's segmenter ({settings['segmenter']}) and "
                f"features ({settings['features']}); run `detect` on it with those"
            )
    changes = {"trained_on": sorted({*model.card.trained_on, *(one.name for one in taught)}), "settings": settings}
    return Model(model.card.model_copy(update=changes), _without_repeats(model.arrays))


def _without_repeats(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A model's arrays with each example once. A model that is trained again already has some; the later label wins."""
    examples = arrays["examples"].astype(np.float32)
    pairs = KDTree(examples).query_pairs(_SAME_EXAMPLE, p=np.inf, output_type="ndarray") if len(examples) else []
    repeats = [earlier for earlier, _ in pairs]
    return arrays | {name: np.delete(arrays[name], repeats, 0) for name in ("examples", "example_labels")}
