"""Stage 3: solve the protocol's splits, densities and repetitions, and keep each split's best run."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from graphmod.config import Config
from graphmod.detection.first_pass import FirstPass
from graphmod.errors import SplitError
from graphmod.experiment.evaluate import score_masks
from graphmod.experiment.footage import measure_videos
from graphmod.experiment.graph import connect, graph_videos, load_vectors, load_weights, spans_of
from graphmod.experiment.masks import mask_keys, write_masks
from graphmod.experiment.metrics import DAVIS_METRICS, METRICS, Counts, summarise
from graphmod.experiment.protocols import Trial, make_solves
from graphmod.experiment.regions import Regions
from graphmod.experiment.runs import keep_run, kept_as
from graphmod.experiment.sampling import Sampler
from graphmod.experiment.selection import winner
from graphmod.experiment.shipped import seen_videos, shipped_for
from graphmod.plugins import own_key
from graphmod.progress import progress
from graphmod.runner import Runner
from graphmod.store.answers import read_answers, video_answers
from graphmod.store.files import count_rows, is_whole, read_arrays, read_table, write_table
from graphmod.store.fingerprint import fingerprint
from graphmod.store.nodes import read_columns, write_scores
from graphmod.store.schemas import RESULTS
from graphmod.store.workspace import Layout, VideoRecord, Workspace

BATCHES = {"spline": 64, "gcn": 24}
"""Most solves in a trial. Larger batches are no quicker per solve, and spread less evenly over workers."""
_ONE_BY_ONE = 9
"""The same for learners that gain nothing from a batch: a split's solves in the default protocol."""


def load_regions(paths: Layout, video: VideoRecord) -> Regions:
    covers, pixels = [], []
    for chunk in video.chunks:
        table = read_table(paths.table("regions", video.name, chunk))
        lists, nodes = table["nodes"].combine_chunks(), count_rows(paths.table("nodes", video.name, chunk))
        members, starts = lists.flatten().to_numpy(), np.r_[0, np.cumsum(lists.value_lengths().to_numpy())]
        covers.append(sp.csr_array((np.ones(len(members), np.int32), members, starts), (len(table), nodes)))
        pixels.append(np.c_[table["moving"].to_numpy(), table["static"].to_numpy()])
    return Regions(sp.block_diag(covers, format="csr"), np.concatenate(pixels))


def load_sampler(workspace: Workspace, videos: Sequence[VideoRecord], config: Config) -> Sampler:
    table = pa.concat_tables(read_columns(workspace.paths, video, ["frame", "label"]) for video in videos)
    given, unscored = read_answers(workspace.paths), tuple(video.name for video in videos if not video.labelled)
    answers = np.concatenate([video_answers(workspace.paths, video, given) for video in videos]) if given else None
    labels, frames = (table[name].to_numpy() for name in ("label", "frame"))
    return Sampler(labels, frames, spans_of(workspace, videos), config, answers, unscored)


def plan_trials(workspace: Workspace, videos: Sequence[VideoRecord]) -> list[Trial]:
    """Batches never mix splits, so no rounding in one split's scores can depend on its test videos' truth."""
    config, trials = workspace.config, []
    truths = {video.name: [chunk.truth_key for chunk in video.chunks[:1]] for video in videos}
    shared = [workspace.manifest.stages["graph"].key, config.sampling, config.validation, config.seed]
    shared += [config.hold_out, sorted(seen_videos(videos, config))]
    shared.append(fingerprint(read_answers(workspace.paths)))
    categories = {video.name: video.category for video in videos}
    for (split, learner), group in groupby(make_solves(videos, config), lambda solve: (solve.split, solve.learner)):
        solves, size = tuple(group), BATCHES.get(learner, _ONE_BY_ONE)
        own = config.for_split(split.test)
        inputs = [shared, own.graph, learner_key(learner, own), config.device, own.balance]
        inputs.append([(name, categories[name], truths[name]) for name in (*split.test, *split.train)])
        for batch in (solves[first : first + size] for first in range(0, len(solves), size)):
            points = [(solve.density, solve.repetition) for solve in batch]
            trials.append(Trial(fingerprint(inputs, split, learner, points), batch))
    return trials


def learner_key(learner: str, config: Config) -> object:
    """All that a learner's scores depend on besides the graph and the labels."""
    if learner == "inductive":
        return config.inductive, shipped_for(config).arrays
    if learner in BATCHES:
        return getattr(config, learner)
    return own_key("learners", learner, "solve", config.learner_options)


def sweep_key(trials: Sequence[Trial]) -> str:
    return fingerprint([trial.key for trial in trials])


def run_sweep(workspace: Workspace, runner: Runner, name: str | None = None) -> tuple[str, dict[str, Any]]:
    """Solve what the cache lacks, write the winners' masks, and keep the run. Returns its name and its metrics."""
    paths, config, videos = workspace.paths, workspace.config, graph_videos(workspace)
    trials = plan_trials(workspace, videos)
    key = sweep_key(trials)
    is_stored = is_whole(paths.results) and is_whole(paths.scores)
    if not (workspace.is_current("sweep", key) and is_stored and kept_as(workspace, name)):
        with workspace.stage("sweep", key):
            kinds = ("scores", "solves", "results")
            missing = [trial for trial in trials if not all(is_whole(paths.cached(kind, trial.key)) for kind in kinds)]
            for own, group in groupby(missing, lambda trial: config.for_split(trial.solves[0].split.test)):
                _solve(workspace, videos, list(group), own, runner)
            _choose(workspace, videos, trials)
    write_masks(workspace, key, runner)
    metrics = _mask_metrics(workspace, runner)
    return kept_as(workspace, name) or keep_run(workspace, name, trials, metrics), metrics


def _solve(
    workspace: Workspace, videos: Sequence[VideoRecord], trials: list[Trial], config: Config, runner: Runner
) -> None:
    from graphmod.experiment.making import Material, make_learner  # These import torch, which only a sweep needs.
    from graphmod.experiment.trials import Solver, TrialJob

    sampler, names = load_sampler(workspace, videos, config), {trial.solves[0].learner for trial in trials}
    if not sampler.labels.any():
        raise SplitError(f"segmenter {config.segmenter}: found nothing to label in the videos with truth")
    stored = config.graph == workspace.config.graph
    vectors, tracks = load_vectors(workspace, videos) if names != {"spline"} or not stored else (np.empty(0), [])
    weights = (
        load_weights(workspace, len(sampler.labels))
        if stored
        else connect(vectors, tracks, sampler.spans, config, runner)
    )
    regions = {video.name: load_regions(workspace.paths, video) for video in videos}
    material = Material(workspace, sampler, regions, np.asarray(vectors), tracks)
    solver = Solver(sampler, {name: make_learner(name, material, weights) for name in names}, regions)
    del weights, vectors, tracks, material
    job = TrialJob(solver, {video.name: video.category for video in videos}, workspace.paths)
    with progress("Solves", sum(len(trial.solves) for trial in trials)) as advance:
        slowest_first = sorted(trials, key=lambda trial: trial.solves[0].learner == "spline")
        runner.trials(job, slowest_first, lambda trial: advance(len(trial.solves)), config.solving_device != "cpu")


def _choose(workspace: Workspace, videos: Sequence[VideoRecord], trials: Sequence[Trial]) -> None:
    """Join the trials' rows. A video's masks come from the winner of the first split that tests it."""
    paths, seen = workspace.paths, seen_videos(videos, workspace.config)
    rows: list[dict[str, Any]] = []
    scores: dict[str, np.ndarray] = {}
    for split, group in groupby(trials, lambda trial: trial.solves[0].split):
        keys, columns = [trial.key for trial in group], ["learner", "labels", "validation_f", "held_out_f"]
        solves = [
            row | {"key": key} for key in keys for row in read_table(paths.cached("solves", key), columns).to_pylist()
        ]
        best = winner(solves)["key"]
        for key in keys:
            for row in read_table(paths.cached("results", key)).to_pylist():
                chosen = row["chosen"] and key == best and row["video"] not in scores
                rows.append(row | {"chosen": chosen, "seen": row["video"] in seen})
        kept = read_arrays(paths.cached("scores", best))
        scores = {video: kept[str(at)] for at, video in enumerate(split.test)} | scores
    write_table(paths.results, pa.Table.from_pylist(rows, RESULTS))
    others = workspace.manifest.detections.keys() - {video.name for video in workspace.manifest.videos}
    write_scores(paths, scores, keep=others)


def _mask_metrics(workspace: Workspace, runner: Runner) -> dict[str, Any]:
    """The metrics of the written masks, as `evaluate_masks` gives them. DAVIS's are None where the truth has gone."""
    results = read_table(workspace.paths.results)
    rows = {row["video"]: row for row in results.filter(results["chosen"]).to_pylist() if row["tp"] is not None}
    keys = mask_keys(workspace)
    davis = measure_videos(workspace, runner, "Boundaries", _davis, {name: keys[name] for name in rows})
    columns, absent = ("category", *Counts._fields, *METRICS), dict.fromkeys(DAVIS_METRICS)
    videos = {
        name: {column: rows[name][column] for column in columns} | davis.get(name, absent) for name in sorted(rows)
    }
    return summarise({name: row | {"seen": True} if rows[name]["seen"] else row for name, row in videos.items()})


def _davis(first_pass: FirstPass) -> dict[str, float]:
    return score_masks(first_pass.video, first_pass.timeline, first_pass.paths.masks(first_pass.video.name))[1]
