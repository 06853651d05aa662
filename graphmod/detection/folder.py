"""`detect` on whole videos: their results join those that the output folder already holds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from graphmod.config import Config
from graphmod.detection.controls import Controls
from graphmod.detection.first_pass import FirstPass
from graphmod.detection.inputs import Inputs
from graphmod.detection.models import keep_model, node_settings
from graphmod.detection.nodes import NodeBuilder
from graphmod.detection.outputs import OutputJob, events_csv
from graphmod.detection.recognising import upgrade_answers, with_free_names
from graphmod.detection.results import VideoResult
from graphmod.learn.classify import score_video
from graphmod.learn.model import Model
from graphmod.progress import progress
from graphmod.runner import Runner
from graphmod.store.answers import Answer, answers_key, read_answers, video_answers
from graphmod.store.files import is_whole, write_bytes
from graphmod.store.layout import Layout
from graphmod.store.manifest import Detection, Results, VideoRecord
from graphmod.store.nodes import write_scores
from graphmod.store.publishing import publish, require_replaceable, results_of, staging
from graphmod.store.workspace import Workspace

_SHARED_FILES = ("events.csv", "scores.parquet")
"""These cover every video in the folder."""


@dataclass(frozen=True)
class ScoreJob:
    paths: Layout
    model: Model
    answers: Sequence[Answer]

    def __call__(self, video: VideoRecord) -> tuple[str, np.ndarray]:
        return video.name, score_video(self.paths, video, self.model, video_answers(self.paths, video, self.answers))


def detect_into(
    workspace: Workspace,
    runner: Runner,
    inputs: Inputs,
    config: Config,
    model: Model,
    controls: Controls,
    wanted: Collection[str],
) -> dict[str, VideoResult]:
    """Go from videos to nodes, scores and the `wanted` outputs. Failures are left in `manifest.detect_failures`."""
    paths, manifest = workspace.paths, workspace.manifest
    workspace.require_own(*_SHARED_FILES)
    builder = NodeBuilder(paths, config, runner, dict(inputs.failures))
    opened = builder.open(inputs.videos)
    upgrade_answers(workspace, opened)
    first_passes = {one.video.name: one for one in with_free_names(workspace, opened, builder.failures)}
    manifest.detecting = builder.plan(list(first_passes.values()), controls.frames)
    with workspace.stage("outputs", ""), staging(workspace) as staged:
        records, answers = {record.name: record for record in builder.make(manifest.detecting)}, read_answers(paths)
        scores = dict(runner.map(ScoreJob(paths, model, answers), records.values()))
        tasks = [
            (VideoResult(name, one.timeline.times(controls.fps), records[name], scores[name], controls, paths), one)
            for name, one in first_passes.items()
            if name in records
        ]
        videos, results = _stage_outputs(workspace, builder, OutputJob(wanted, staged), tasks, inputs)
        with workspace.writes(*_SHARED_FILES):
            used = {"settings": node_settings(config), "model": keep_model(workspace, model) if videos else ""}
            publish(workspace, staged, results)
            for name in videos:
                manifest.detections.pop(name, None)
                key = answers_key(answers, records[name])
                manifest.detections[name] = Detection.model_validate(
                    used | {"video": records[name], "answers_key": key}
                )
            if not is_whole(paths.scores):  # The sweep must not take a new table, without its scores, for its own.
                manifest.stages.pop("sweep", None)
            others = {*manifest.detections, *(video.name for video in manifest.videos)}
            write_scores(paths, {name: scores[name] for name in videos}, keep=others)
            write_bytes(paths.events, events_csv(manifest.results))
            manifest.detecting, manifest.detect_failures = [], dict(sorted(builder.failures.items()))
    workspace.remove_unused_tables()
    return videos


def _stage_outputs(
    workspace: Workspace,
    builder: NodeBuilder,
    job: OutputJob,
    tasks: Sequence[tuple[VideoResult, FirstPass]],
    inputs: Inputs,
) -> tuple[dict[str, VideoResult], dict[str, Results]]:
    """Write the videos' outputs aside. Returns those whose outputs are whole and may take their places."""
    videos, results = {video.name: video for video, _ in tasks}, {}
    footages = {video.name: first_pass.footage() for video, first_pass in tasks}
    sources = [str(video.path.resolve()) for video in inputs.videos if video.path]
    with progress("Outputs", sum(map(len, videos.values()))) as advance:
        for name, outcome in builder.runner.map(job, tasks):
            advance(len(videos[name]))
            with builder.noting_failure(name):
                if isinstance(outcome, Exception):
                    raise outcome
                video = videos[name] = replace(videos[name], activity=outcome.activity)
                masks = [(video.indices.start, video.indices.stop)] if "masks" in job.wanted else []
                new = results_of(footages[name], masks=masks, files=outcome.files, events=list(map(vars, video.events)))
                require_replaceable(workspace, name, new, sources)
                results[name] = new
    return {name: videos[name] for name in sorted(results)}, results
