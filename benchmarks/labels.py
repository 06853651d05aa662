"""F against the number of answers, on validation videos. Answers are simulated from the truth."""

from collections.abc import Iterator
from itertools import islice
from statistics import fmean

import numpy as np

from benchmarks.common import Options, Row, finish, table, timed
from benchmarks.validation import validation_videos
from graphmod.detection.models import choose_model
from graphmod.detection.opening import opened
from graphmod.experiment.graph import tracked_nodes
from graphmod.experiment.nodes import build_nodes
from graphmod.experiment.regions import Regions
from graphmod.experiment.sweep import load_regions
from graphmod.labelling.questions import question
from graphmod.learn.classify import VideoGraph
from graphmod.store.nodes import Nodes
from graphmod.track.tracker import follow
from graphmod.video.truth import MOVING

STEPS, RANDOM_DRAWS = (0, 1, 5, 10, 20), 5


def taught(
    graph: VideoGraph, regions: Regions, allowed: np.ndarray, rng: np.random.Generator | None = None
) -> Iterator[np.ndarray]:
    """Scores after 0, 1, 2, .. answers, chosen or random. A piece is moving if a third of its scored pixels are."""
    pixels = regions.node_pixels
    labels, settled = np.zeros(len(pixels), np.int8), ~allowed | ~pixels.any(1)
    while True:
        yield (scores := graph.scores(labels))
        if rng is None:
            nodes = question(graph, scores, settled)[1]
        else:
            nodes = np.flatnonzero(
                np.isin(graph.tracklets.ids, rng.permutation(np.unique(graph.tracklets.ids[~settled]))[:1])
            )
        nodes = nodes[allowed[nodes]]
        moving, static = pixels[nodes].sum(0)
        labels[nodes], settled[nodes] = 1 if 2 * moving > static else -1, True


def _halves(graph: VideoGraph, regions: Regions, truth_by_frame: dict[int, int]) -> tuple[float, float]:
    """F on the later half of the scored frames, before and after twenty answers in the earlier half."""
    middle = np.median(list(truth_by_frame))
    early = graph.video.nodes.frames <= middle
    late = regions.cover @ (~early).astype(np.int32) > 0
    missed = sum(moving for frame, moving in truth_by_frame.items() if frame > middle) - regions.pixels[late, 0].sum()
    cover = regions.cover[late]
    cover.resize(cover.shape[0] + 1, cover.shape[1])
    half = Regions(cover, np.vstack([regions.pixels[late], (missed, 0)]))
    before, after = islice(taught(graph, regions, early), 0, 21, 20)
    return half.f_measure(before), half.f_measure(after)


def _latency(graph: VideoGraph) -> float:
    """Seconds to re-solve and choose the next question, on this video repeated to 50,000 nodes."""
    nodes, rng = graph.video.nodes, np.random.default_rng(0)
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
    large = VideoGraph.of(joined, follow(joined), graph.model)
    labels = np.zeros(len(large.unaided), np.int8)
    labels[question(large, large.unaided, labels != 0)[1]] = -1
    return timed(lambda: question(large, large.scores(labels), labels != 0))[1]


def run(options: Options) -> None:
    model, settings = choose_model(options.preset, None, {})
    videos = {video.name: video for video in validation_videos(options, ["cdnet", "field", "ucsd"]).values()}
    with opened(options.scratch / f"labels-{options.preset}", "off", settings, []) as (workspace, runner):
        build_nodes(workspace, list(videos.values()), runner)
    rows: list[Row] = []
    graphs = []
    for record in workspace.manifest.videos:
        graphs.append(graph := VideoGraph(tracked_nodes(workspace, record), model))
        regions, everywhere = load_regions(workspace.paths, record), np.ones(len(graph.unaided), bool)
        curve = [regions.f_measure(scores) for scores in islice(taught(graph, regions, everywhere), 21)]
        draws = (taught(graph, regions, everywhere, np.random.default_rng(seed)) for seed in range(RANDOM_DRAWS))
        video = videos[record.name]
        truths = enumerate(video.read_truth(video.frames.scan(), range(record.frames)), 1)
        before, after = _halves(graph, regions, {n: int((t == MOVING).sum()) for n, t in truths if t is not None})
        row = {"video": record.name} | {f"{count} answers": curve[count] for count in STEPS}
        row |= {"20 random": fmean(regions.f_measure(next(islice(draw, 20, None))) for draw in draws)}
        rows.append(row | {"ceiling": regions.ceiling(), "2nd half": before, "2nd half, taught in 1st": after})
    mean = {name: fmean(row[name] for row in rows) for name in list(rows[0])[1:]}
    table("F on unseen videos", [*sorted(rows, key=lambda row: row["video"]), {"video": "Mean", **mean}])
    closed = {
        name: (mean[name] - mean["0 answers"]) / (mean["ceiling"] - mean["0 answers"])
        for name in ("20 answers", "20 random")
    }
    latency = _latency(max(graphs, key=lambda graph: len(graph.unaided)))
    finish("labels", closed["20 answers"], random=closed["20 random"], mean=mean, seconds_at_50000_nodes=latency)
