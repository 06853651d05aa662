"""`graphmod.detect`: any video, no labels."""

import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphmod.config import Config, resolve
from graphmod.detection.controls import Controls, Region, Time, seconds
from graphmod.detection.first_pass import FirstPass
from graphmod.detection.inputs import Inputs, is_stream
from graphmod.detection.masks import clear_masks, outputs_key
from graphmod.detection.models import choose_model
from graphmod.detection.nodes import build_nodes
from graphmod.detection.opening import opened
from graphmod.detection.outputs import OutputJob, clear_outputs, events_csv, wanted_outputs
from graphmod.detection.results import DetectResult, FrameResult, VideoResult
from graphmod.errors import GraphmodError, IncompleteError
from graphmod.learn.classify import score_video
from graphmod.learn.model import Model
from graphmod.places import Place
from graphmod.progress import progress
from graphmod.runner import Runner
from graphmod.store.answers import Answer, read_answers, video_answers
from graphmod.store.files import write_bytes
from graphmod.store.nodes import write_scores
from graphmod.store.workspace import Layout, VideoRecord, Workspace
from graphmod.video.dataset import Video


def detect(
    inputs: Any,
    output: Place | None = None,
    *,
    preset: str | None = None,
    model: Place | None = None,
    outputs: Collection[str] | None = None,
    sensitivity: float = 0.5,
    roi: Any = None,
    start: Time | None = None,
    end: Time | None = None,
    min_area: int = 0,
    classes: Collection[str] = (),
    fps: float = 25.0,
    ray: str | None = None,
    **settings: Any,
) -> DetectResult | Iterator[FrameResult]:
    """Find the moving objects in videos. Whatever is returned can be iterated for `FrameResult`s.

    Args:
        inputs: Paths of videos, image folders or datasets; an array or list of frames; or any other iterable of
            frames, which is answered as a stream and may be endless. Frames are grey or RGB.
        output: The folder to write to. Without it, nothing is kept.
        preset: `fast` (the default) or `accurate`.
        model: A file from `train`, in place of the preset's model.
        outputs: Which of masks, overlay, mot, coco, summary and clips to write beside events.csv. By default, masks.
        sensitivity: From 0 to 1. Higher finds more, and more false alarms.
        roi: Where to look: a mask image or array, a polygon file, or lists of (x, y) pixels.
        start: Seconds, or a time such as `1:30`. Earlier frames are skipped.
        end: Frames from this time on are skipped.
        min_area: Objects of fewer pixels are dropped.
        classes: Keep only these, where the segmenter names classes.
        fps: The frame rate of image folders, arrays and streams.
        ray: `local`, a cluster's address or `off`. By default Ray starts only where it pays.
        **settings: Settings of `Config`, such as `device`.

    Raises:
        IncompleteError: If some inputs could not be read. The others are finished, and are in its `result`.
    """
    chosen, settings = choose_model(preset, model, settings)
    config, region = resolve(settings), None if roi is None else Region.of(roi)
    controls = Controls(
        sensitivity, region, seconds("start", start), seconds("end", end), min_area, _classes(classes, config), fps
    )
    wanted = wanted_outputs(outputs, output is not None)
    if is_stream(inputs):
        from graphmod.detection.stream import detect_stream

        if output is not None:
            raise GraphmodError("a stream is answered frame by frame and writes nothing; leave `output` out")
        return detect_stream(inputs, config, chosen, controls)
    return _detect_whole(Inputs.of(inputs), output, ray, settings, chosen, controls, wanted)


def _detect_whole(
    inputs: Inputs,
    output: Place | None,
    ray: str | None,
    settings: Mapping[str, Any],
    model: Model,
    controls: Controls,
    wanted: Collection[str],
) -> DetectResult:
    scratch = tempfile.TemporaryDirectory(prefix="graphmod-") if output is None else None
    folder, address = scratch.name if scratch else output or "", ray or inputs.address(resolve(settings))
    with opened(folder, address, settings, inputs.datasets) as (workspace, runner):
        model.save(workspace.paths.model)
        with suppress(IncompleteError):
            build_nodes(workspace, inputs.videos, runner, controls.frames)
        with workspace.stage("outputs", outputs_key(workspace)):
            found = _finish(workspace, inputs.videos, model, controls, wanted, runner)
    result = DetectResult(
        {name: replace(video, _scratch=scratch) for name, video in found.items()},
        None if scratch else workspace.paths.root,
    )
    if failures := inputs.failures | workspace.manifest.failures:
        raise IncompleteError(failures, result)
    return result


def _classes(given: Collection[str], config: Config) -> frozenset[str]:
    names = frozenset(name.strip().lower() for name in (given.split(",") if isinstance(given, str) else given))
    if names and config.segmenter == "motion":
        raise GraphmodError("classes: the fast preset does not name what moves; use the accurate preset")
    if names and config.segmenter == "sam":
        from graphmod.segment.networks import DETECTOR, class_names

        if unknown := names - (known := class_names(config.segmenter_options.get("detector", DETECTOR))):
            raise GraphmodError(f"classes: the detector has no {min(unknown)!r}; it knows {', '.join(sorted(known))}")
    return names


@dataclass(frozen=True)
class ScoreJob:
    paths: Layout
    model: Model
    answers: Sequence[Answer]

    def __call__(self, video: VideoRecord) -> tuple[str, np.ndarray]:
        return video.name, score_video(self.paths, video, self.model, video_answers(self.paths, video, self.answers))


def _finish(
    workspace: Workspace,
    videos: Iterable[Video],
    model: Model,
    controls: Controls,
    wanted: Collection[str],
    runner: Runner,
) -> Mapping[str, VideoResult]:
    """From node tables to scores and outputs."""
    paths, manifest, sources = workspace.paths, workspace.manifest, {video.name: video for video in videos}
    for stage in ("sweep", "masks", "report"):  # An experiment's scores and masks are about to be replaced.
        manifest.stages.pop(stage, None)
    scores = dict(sorted(runner.map(ScoreJob(paths, model, read_answers(paths)), manifest.videos)))
    write_scores(paths, scores)
    first_passes = {record.name: FirstPass(sources[record.name], record.key, paths) for record in manifest.videos}
    results = {
        r.name: VideoResult(
            r.name, first_passes[r.name].timeline.times(controls.fps), r, scores[r.name], controls, paths
        )
        for r in manifest.videos
    }
    clear_masks(workspace, list(results) if "masks" in wanted else [])
    clear_outputs(workspace, list(results) if set(wanted) - {"masks"} else [])
    with progress("Outputs", sum(map(len, results.values()))) as advance:
        for name, activity in runner.map(OutputJob(wanted), [(results[name], first_passes[name]) for name in results]):
            results[name] = replace(results[name], activity=activity)
            advance(len(results[name]))
    write_bytes(paths.events, events_csv([(name, video.events) for name, video in results.items()]))
    return results
