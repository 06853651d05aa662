"""`graphmod.train`: a portable model from a workspace's truth and answers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from graphmod.config import NODE_SETTINGS, Config, resolve
from graphmod.detection.models import columns_of, workspace_model
from graphmod.errors import GraphmodError
from graphmod.experiment.graph import finished_videos, tracked_nodes
from graphmod.experiment.sweep import load_regions
from graphmod.learn.classify import with_answers
from graphmod.learn.fitting import LabelledNodes, fit_network
from graphmod.learn.model import Card, Model, load_model
from graphmod.places import Place, place
from graphmod.store.answers import read_answers, video_answers
from graphmod.store.workspace import Workspace
from graphmod.synthetic.catalogue import GENERATED


def labelled_nodes_of(workspace: Workspace) -> dict[str, LabelledNodes]:
    """What each video with truth teaches: its nodes that lie on scored pixels."""
    lessons = {}
    for video in (video for video in finished_videos(workspace) if video.labelled):
        pixels = load_regions(workspace.paths, video).node_pixels
        if (known := pixels.any(1)).any():
            lessons[video.name] = LabelledNodes(
                tracked_nodes(workspace, video).vectors[known], pixels[known], video.category == GENERATED
            )
    return lessons


def _made_by(config: Config) -> dict[str, Any]:
    return config.model_dump(mode="json", include=set(NODE_SETTINGS))


def fit_model(lessons: Sequence[tuple[str, LabelledNodes]], config: Config) -> Model:
    card = Card(
        settings=_made_by(config),
        columns=columns_of(config.features),
        trained_on=sorted({name for name, _ in lessons}),
        nodes=sum(len(lesson.vectors) for _, lesson in lessons),
    )
    return Model(card, fit_network([lesson for _, lesson in lessons], config.seed))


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
    if path.exists():
        try:
            load_model(path)
        except GraphmodError as error:
            raise GraphmodError(f"{path}: exists and is not a graphmod model; choose another name") from error
    with Workspace(place(work, changing=True)).locked() as workspace:
        lessons, answers, paths = labelled_nodes_of(workspace), read_answers(workspace.paths), workspace.paths
        labels = {video.name: video_answers(paths, video, answers) for video in finished_videos(workspace)}
        if not lessons and not any(given.any() for given in labels.values()):
            raise GraphmodError(f"{paths.root}: has no truth and no answers to learn from; try `graphmod label`")
        model = fit_model(list(lessons.items()), workspace.config) if lessons else workspace_model(workspace)
        for video in finished_videos(workspace):
            model = with_answers(model, paths, video, labels[video.name])
        taught = sorted({*model.card.trained_on, *(name for name, given in labels.items() if given.any())})
        changes = {"trained_on": taught, "settings": _made_by(workspace.config)} | shape
        Model(model.card.model_copy(update=changes), model.arrays).save(path)
    return path
