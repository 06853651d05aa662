"""F against the number of answers, on videos left out of training. Answers are simulated from the truth."""

from collections.abc import Iterator
from itertools import islice
from statistics import fmean

import numpy as np

from benchmarks.common import Options, Row, finish, table, timed
from benchmarks.unseen import folds
from graphmod.detection.recognising import first_passes_of
from graphmod.experiment.graph import tracked_nodes
from graphmod.experiment.regions import Regions
from graphmod.experiment.sweep import load_regions
from graphmod.labelling.questions import question
from graphmod.learn.classify import VideoGraph
from graphmod.learn.model import load_model
from graphmod.store.nodes import Nodes
from graphmod.track.stored import track_nodes
from graphmod.video.truth import MOVING

STEPS, RANDOM_DRAWS = (0, 1, 5, 10, 20), 5


def taught(
    field: VideoGraph, regions: Regions, allowed: np.ndarray, rng: np.random.Generator | None = None
) -> Iterator[np.ndarray]:
    """Scores after 0, 1, 2, .. answers, chosen or random. A piece is moving if a third of its scored pixels are."""
    pixels = regions.node_pixels
    labels, settled = np.zeros(len(pixels), np.int8), ~allowed | ~pixels.any(1)
    while True:
        yield (scores := field.scores(labels))
        if rng is None:
            nodes = question(field, scores, settled)[1]
        else:
            nodes = np.flatnonzero(
                np.isin(field.tracklets.ids, rng.permutation(np.unique(field.tracklets.ids[~settled]))[:1])
            )
        nodes = nodes[allowed[nodes]]
        moving, static = pixels[nodes].sum(0)
        labels[nodes], settled[nodes] = 1 if 2 * moving > static else -1, True


def _halves(field: VideoGraph, regions: Regions, truth_by_frame: dict[int, int]) -> tuple[float, float]:
    """F on the later half of the scored frames, before and after twenty answers in the earlier half."""
    middle = np.median(list(truth_by_frame))
    early = field.video.nodes.frames <= middle
    late = regions.cover @ (~early).astype(np.int32) > 0
    missed = sum(moving for frame, moving in truth_by_frame.items() if frame > middle) - regions.pixels[late, 0].sum()
    cover = regions.cover[late]
    cover.resize(cover.shape[0] + 1, cover.shape[1])
    half = Regions(cover, np.vstack([regions.pixels[late], (missed, 0)]))
    before, after = islice(taught(field, regions, early), 0, 21, 20)
    return half.f_measure(before), half.f_measure(after)


def _latency(field: VideoGraph) -> float:
    """Seconds to re-solve and choose the next question, on this video repeated to 50,000 nodes."""
    nodes, rng = field.video.nodes, np.random.default_rng(0)
    copies = [
        Nodes(
            nodes.frames + at * (nodes.frames[-1] + 9),
            nodes.boxes,
            nodes.steps,
            nodes.features * (1 + 0.1 * rng.standard_normal(nodes.features[0].shape, np.float32)),
            nodes.times + at * (nodes.times[-1] + 1),
            nodes.size,
        )
        for at in range(-(-50_000 // len(nodes.frames)))
    ]
    joined = Nodes.join(copies)
    large = VideoGraph.of(joined, track_nodes(joined), field.model)
    labels = np.zeros(len(large.unaided), np.int8)
    labels[question(large, large.unaided, labels != 0)[1]] = -1
    return timed(lambda: question(large, large.scores(labels), labels != 0))[1]


def run(options: Options) -> None:
    rows: list[Row] = []
    fields = []
    for fold in folds(options, options.only or "fast"):
        first_passes = first_passes_of(fold.workspace)
        for video in fold.videos:
            field = VideoGraph(tracked_nodes(fold.workspace, video), load_model(fold.model_file))
            regions, everywhere = load_regions(fold.workspace.paths, video), np.ones(len(field.unaided), bool)
            curve = [regions.f_measure(scores) for scores in islice(taught(field, regions, everywhere), 21)]
            draws = (taught(field, regions, everywhere, np.random.default_rng(seed)) for seed in range(RANDOM_DRAWS))
            truths = enumerate(
                first_passes[video.name].video.read_truth(first_passes[video.name].timeline, range(video.frames)), 1
            )
            before, after = _halves(field, regions, {n: int((t == MOVING).sum()) for n, t in truths if t is not None})
            row = {f"{count} answers": curve[count] for count in STEPS}
            row |= {"20 random": fmean(regions.f_measure(next(islice(draw, 20, None))) for draw in draws)}
            rows.append(
                {
                    "video": video.name,
                    **row,
                    "ceiling": regions.ceiling(),
                    "2nd half": before,
                    "2nd half, taught in 1st": after,
                }
            )
            fields.append(field)
    mean = {name: fmean(row[name] for row in rows) for name in list(rows[0])[1:]}
    table("F on unseen videos", [*sorted(rows, key=lambda row: row["video"]), {"video": "Mean", **mean}])
    closed = {
        name: (mean[name] - mean["0 answers"]) / (mean["ceiling"] - mean["0 answers"])
        for name in ("20 answers", "20 random")
    }
    latency = _latency(max(fields, key=lambda field: len(field.unaided)))
    finish("labels", closed["20 answers"], random=closed["20 random"], mean=mean, seconds_at_50000_nodes=latency)
