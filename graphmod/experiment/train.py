"""`graphmod.train`: a portable model from a workspace's truth and answers."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from graphmod.config import Config, merge, resolve
from graphmod.detection.models import StoredVideo, node_settings, stored_videos
from graphmod.errors import GraphmodError
from graphmod.experiment.graph import finished_videos, tracked_nodes
from graphmod.experiment.inductive import effort_of
from graphmod.experiment.shipped import shipped_for
from graphmod.experiment.sweep import load_regions
from graphmod.features.sets import LEARNED
from graphmod.learn.classify import with_answers
from graphmod.learn.fitting import AFRESH, Example, fit_model, untrained_model
from graphmod.learn.model import EXAMPLE_ARRAYS, Card, Model, load_model
from graphmod.places import Place, place, storage_errors
from graphmod.store.answers import read_answers, video_answers
from graphmod.store.workspace import Workspace
from graphmod.synthetic.catalogue import GENERATED

_SAME_EXAMPLE = 1e-3
"""Examples that differ by less in every standardised column differ by rounding alone."""


def examples_of(workspace: Workspace) -> dict[str, Example]:
    """What each video with truth teaches: its graph, and the scored pixels under its nodes."""
    examples = {}
    for video in (video for video in finished_videos(workspace) if video.labelled):
        if (pixels := load_regions(workspace.paths, video).node_pixels).any():
            examples[video.name] = Example(tracked_nodes(workspace, video), pixels)
    return examples


def _fitted(examples: dict[str, Example], config: Config) -> Model:
    """The shipped model, fitted as by the `inductive` learner. The paper's features have none, and start afresh."""
    real = [example for name, example in examples.items() if not name.startswith(f"{GENERATED}/")]
    videos, settings = list(examples.values()), node_settings(config)
    if config.features == "invariant":
        model = fit_model(real, shipped_for(config), config.seed, effort_of(config))
    else:
        card = Card(settings=settings, columns=list(LEARNED[config.features]), trained_on=[], nodes=0)
        model = fit_model(videos, untrained_model(card, videos, config.seed), config.seed, replace(AFRESH, steps=500))
    nodes = sum(int(example.pixels.any(1).sum()) for example in videos)
    return Model(model.card.model_copy(update={"trained_on": sorted(examples), "nodes": nodes}), model.arrays)


def train(work: Place, output: Place, **settings: Any) -> Path:
    """Write a model for `detect` and return its path.

    With truth in the workspace, the shipped network is fitted further. Without, the model that it used is kept.
    Either way, answered nodes become examples that join the graph of every video that the model is used on.
    Of the settings, `graph.k` and `spline.epsilon` shape that graph, and `inductive` and `seed` the fit.
    """
    config, path = resolve(settings), place(output, changing=True)
    shape: dict[str, Any] = {"neighbours": config.graph.k} if "k" in settings.get("graph", ()) else {}
    shape |= (
        {"epsilon": float(np.clip(config.spline.epsilon, 1e-3, 1e3))} if "epsilon" in settings.get("spline", ()) else {}
    )
    fitting = {"inductive": settings.get("inductive"), "seed": settings.get("seed")}
    with storage_errors(path):
        exists = path.exists()
    if exists:
        try:
            load_model(path)
        except GraphmodError as error:
            raise GraphmodError(f"{path}: exists and is not a graphmod model; choose another name") from error
    with Workspace(place(work, changing=True)).locked() as workspace:
        model = _learned(workspace, resolve(merge(workspace.manifest.settings, fitting)))
        Model(model.card.model_copy(update=shape), model.arrays).save(path)
    return path


def _learned(workspace: Workspace, config: Config) -> Model:
    paths, answers = workspace.paths, read_answers(workspace.paths)
    if workspace.config.features not in LEARNED:
        raise GraphmodError(f"{paths.root}: a portable model needs built-in features, not {workspace.config.features}")
    labelled = [(video, video_answers(paths, video.record, answers)) for video in stored_videos(workspace)]
    answered = [(video, labels) for video, labels in labelled if labels.any()]
    if truths := examples_of(workspace) if workspace.manifest.videos else {}:
        model, settings = _fitted(truths, config), node_settings(workspace.config)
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
    return arrays | {name: np.delete(arrays[name], repeats, 0) for name in EXAMPLE_ARRAYS}
