"""`detect` on whole videos: their results join those that the output folder already holds."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from graphmod.detection.builder import NodeBuilder
from graphmod.detection.detector import Detector
from graphmod.detection.first_pass import FirstPass
from graphmod.detection.inputs import Inputs
from graphmod.detection.models import keep_model, node_settings
from graphmod.detection.outputs import OutputJob
from graphmod.detection.recognising import upgrade_answers, with_free_names
from graphmod.detection.results import VideoResult
from graphmod.detection.stills import is_stills, visitor_scores
from graphmod.detection.tables import TABLES, write_tables
from graphmod.learn.classify import score_video
from graphmod.learn.model import Model
from graphmod.progress import progress
from graphmod.runner import Runner
from graphmod.store.answers import Answer, answers_key, read_answers, video_answers
from graphmod.store.files import is_whole
from graphmod.store.layout import Layout
from graphmod.store.manifest import Detection, Results, VideoRecord
from graphmod.store.nodes import write_scores
from graphmod.store.publishing import publish, require_replaceable, staging
from graphmod.store.workspace import Workspace

_SHARED_FILES = (*TABLES, "scores.parquet")
"""These cover every video in the folder."""


def _score(
    paths: Layout, model: Model, answers: Sequence[Answer], stills: Collection[str], video: VideoRecord
) -> tuple[str, np.ndarray]:
    labels = video_answers(paths, video, answers)
    if video.name in stills:
        return video.name, visitor_scores(paths, video, labels)
    return video.name, score_video(paths, video, model, labels)


def detect_into(
    workspace: Workspace, runner: Runner, inputs: Inputs, detector: Detector, wanted: Collection[str]
) -> dict[str, VideoResult]:
    """Go from videos to nodes, scores and the `wanted` outputs. Failures are left in `manifest.detect_failures`."""
    paths, manifest = workspace.paths, workspace.manifest
    config, model, controls = detector.config, detector.model, detector.controls
    workspace.require_own(*_SHARED_FILES)
    builder = NodeBuilder(paths, config, runner, dict(inputs.failures), controls)
    opened = builder.open(inputs.videos)
    upgrade_answers(workspace, opened)
    first_passes = {one.video.name: one for one in with_free_names(workspace, opened, builder.failures)}
    manifest.detecting = builder.plan(list(first_passes.values()))
    with workspace.stage("outputs", ""), staging(workspace) as staged:
        records, answers = {record.name: record for record in builder.make(manifest.detecting)}, read_answers(paths)
        stills = {name for name in records if is_stills(config, first_passes[name].timeline)}
        scores = dict(runner.map(partial(_score, paths, model, answers, stills), records.values()))
        videos = {
            name: VideoResult(
                name,
                first_passes[name].times,
                first_passes[name].timeline.ends(),
                records[name],
                scores[name],
                controls,
                paths,
            )
            for name in records
        }
        job = OutputJob(wanted, staged, controls)
        results = _stage_outputs(workspace, builder, job, videos, first_passes)
        with workspace.writes(*_SHARED_FILES):
            detection = partial(Detection, settings=node_settings(config), model=keep_model(workspace, model))
            publish(workspace, staged, results)
            for name, record in ((name, records[name]) for name in sorted(results)):
                manifest.detections.pop(name, None)  # The latest come last.
                manifest.detections[name] = detection(video=record, answers_key=answers_key(answers, record))
            if not is_whole(paths.scores):  # The sweep must not take a new table, without its scores, for its own.
                manifest.stages.pop("sweep", None)
            others = {*manifest.detections, *(video.name for video in manifest.videos)}
            write_scores(paths, {name: scores[name] for name in sorted(results)}, keep=others)
            write_tables(paths, manifest.results)
            manifest.detecting, manifest.detect_failures = [], dict(sorted(builder.failures.items()))
    workspace.remove_unused_tables()
    return {
        name: replace(videos[name], events=results[name].events, tracks=results[name].tracks)
        for name in sorted(results)
    }


def _stage_outputs(
    workspace: Workspace,
    builder: NodeBuilder,
    job: OutputJob,
    videos: Mapping[str, VideoResult],
    first_passes: Mapping[str, FirstPass],
) -> dict[str, Results]:
    """Write the videos' outputs aside. Returns those that are whole and may take their places."""
    results, inputs = {}, [str(one.video.path.resolve()) for one in first_passes.values() if one.video.path]
    with progress("Outputs", sum(map(len, videos.values()))) as advance:
        for name, written in builder.runner.map(job, [(video, first_passes[name]) for name, video in videos.items()]):
            advance(len(videos[name]))
            with builder.noting_failure(name):
                if isinstance(written, Exception):
                    raise written
                require_replaceable(workspace, name, written, inputs)
                results[name] = written
    return results
