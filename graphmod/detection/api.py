"""`graphmod.detect`: any video, no labels."""

import tempfile
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from graphmod.config import Config, resolve
from graphmod.detection.controls import Controls, Region, Time, seconds
from graphmod.detection.folder import detect_into
from graphmod.detection.inputs import Inputs, is_stream
from graphmod.detection.models import choose_model
from graphmod.detection.opening import runner_for
from graphmod.detection.outputs import wanted_outputs
from graphmod.detection.results import DetectResult, FrameResult
from graphmod.errors import GraphmodError, IncompleteError
from graphmod.learn.model import Model
from graphmod.places import Place, place
from graphmod.store.workspace import Workspace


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
        output: The folder to write to, where other videos' results stay. Without it, nothing is kept.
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
    return _detect_whole(Inputs.of(inputs), output, ray, config, chosen, controls, wanted)


def _detect_whole(
    inputs: Inputs,
    output: Place | None,
    ray: str | None,
    config: Config,
    model: Model,
    controls: Controls,
    wanted: Collection[str],
) -> DetectResult:
    scratch = tempfile.TemporaryDirectory(prefix="graphmod-") if output is None else None
    folder, address = place(scratch.name if scratch else output or "", changing=True), ray or inputs.address(config)
    with (
        Workspace(folder, create=True).locked() as workspace,
        runner_for(workspace, address, config, inputs.datasets) as runner,
    ):
        found = detect_into(workspace, runner, inputs, config, model, controls, wanted)
    result = DetectResult(
        {name: replace(video, _scratch=scratch) for name, video in found.items()},
        None if scratch else workspace.paths.root,
    )
    if failures := workspace.manifest.detect_failures:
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
