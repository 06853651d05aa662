"""F of both presets on videos left out of all training, and what each part of `accurate` adds."""

import shutil
from collections.abc import Iterator
from typing import Any

import graphmod
from benchmarks.common import Options, Row, finish, table
from benchmarks.unseen import Fold, folds, means
from graphmod.detection.recognising import first_passes_of
from graphmod.experiment.graph import tracked_nodes
from graphmod.experiment.metrics import Counts
from graphmod.experiment.sweep import load_regions
from graphmod.learn.classify import VideoGraph
from graphmod.learn.model import Model, load_model
from graphmod.store.workspace import Workspace

SUBSENSE = {"CDNet": 0.726, "UCSD": 0.405}
ABLATIONS: dict[str, dict[str, Any]] = {
    "spline, neighbour edges": {"learners": "spline", "graph": {"track_weight": 0, "overlap_weight": 0}},
    "spline, + track edges of 0.1 (default)": {"learners": "spline"},
    "spline, + track edges of 3": {"learners": "spline", "graph": {"track_weight": 3}},
    "spline, default + overlap edges of 1": {"learners": "spline", "graph": {"overlap_weight": 1}},
    "GCN, neighbour edges": {"learners": "gcn", "graph": {"track_weight": 0}},
    "GCN, + track edges of 0.1 (default)": {"learners": "gcn"},
    "853 columns, spline": {"learners": "spline", "features": "paper"},
    "853 columns, GCN": {"learners": "gcn", "features": "paper"},
}


def _scored(fold: Fold, stream: bool) -> Iterator[tuple[str, str, float]]:
    """(video, what was run, F). The masks of `detect` are the union of the nodes that its field scores above 0."""
    model, first_passes = load_model(fold.model_file), first_passes_of(fold.workspace)
    alone = Model(model.card.model_copy(update={"smoothing": 0}), model.arrays)
    for video in fold.videos:
        regions, nodes = load_regions(fold.workspace.paths, video), tracked_nodes(fold.workspace, video)
        yield video.name, "", regions.f_measure(VideoGraph(nodes, model).scores())
        yield video.name, ", no graph", regions.f_measure(VideoGraph(nodes, alone).scores())
        yield video.name, ", ceiling", regions.ceiling()
        if stream:
            source, timeline, total = first_passes[video.name].video, first_passes[video.name].timeline, Counts()
            answers = graphmod.detect(source.frames.read(timeline, range(video.frames)), model=fold.model_file)
            for frame, levels in zip(answers, source.read_truth(timeline, range(video.frames)), strict=True):
                total = total if levels is None else total.plus(Counts.of(frame.mask > 0, levels))
            yield video.name, ", stream", total.metrics()["f_measure"]


def _ablation(options: Options) -> Iterator[Row]:
    """Sweeps on the instances that the accurate model is trained from."""
    work = options.scratch / "ablation"
    shutil.copytree(options.scratch / "nodes-accurate", work, dirs_exist_ok=True)
    base = Workspace(work).manifest.settings | {"densities": 0.2, "repetitions": 1}
    for name, settings in ABLATIONS.items():
        graphmod.build_nodes(options.datasets, work, **base | settings)
        videos = graphmod.sweep(work, ray="off").metrics["videos"]
        yield {"learner": name, **means({video: row["f_measure"] for video, row in videos.items()})}


def run(options: Options) -> None:
    """`--only fast`, `accurate` or `ablation` runs one part. The ratio is F over SuBSENSE's, where that is least."""
    figures: dict[str, dict[str, float]] = {}
    for preset in (preset for preset in ("fast", "accurate") if options.only in preset):
        for fold in folds(options, preset):
            for video, variant, figure in _scored(fold, preset == "fast"):
                figures.setdefault(preset + variant, {})[video] = figure
    summary = {name: means(column) for name, column in figures.items()}
    for rows in (figures, summary) if figures else ():
        names = sorted(next(iter(rows.values())))
        table(
            "F on unseen videos",
            [{"video": name} | {what: column[name] for what, column in rows.items()} for name in names],
        )
    ablation = list(_ablation(options)) if options.only in "ablation" else []
    if ablation:
        table("graphmod run --preset accurate, four folds, a fifth of the nodes labelled", ablation)
    headline = summary.get("accurate") or summary.get("fast") or ablation[1]
    finish(
        "accuracy", min(headline[name] / figure for name, figure in SUBSENSE.items()), means=summary, ablation=ablation
    )
