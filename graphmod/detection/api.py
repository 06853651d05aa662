"""`graphmod.detect`: any video, no labels."""

import tempfile
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from graphmod.detection.detector import Detector, Settled
from graphmod.detection.folder import detect_into
from graphmod.detection.frames import FrameResult
from graphmod.detection.inputs import Inputs, is_stream, listed_if_paths
from graphmod.detection.notices import Announcer, Listener, ignore
from graphmod.detection.opening import runner_for
from graphmod.detection.outputs import wanted_outputs
from graphmod.detection.results import DetectResult
from graphmod.errors import GraphmodError, IncompleteError
from graphmod.places import Place, place
from graphmod.store.workspace import Workspace


def detect(
    inputs: Any,
    output: Place | None = None,
    *,
    outputs: Collection[str] | None = None,
    join: bool = False,
    ray: str | None = None,
    on_event: Listener = ignore,
    **options: Any,
) -> DetectResult | Iterator[FrameResult]:
    """Find the moving objects in videos. Whatever is returned can be iterated for `FrameResult`s.

    Args:
        inputs: Paths or patterns of videos, image folders or datasets; an array or list of frames; or any other
            iterable of frames, which is answered as a stream and may be endless. Frames are grey or RGB.
        output: The folder to write to, where other videos' results stay. Without it, nothing is kept.
        outputs: Which of masks, overlay, mot, coco, summary and clips to write beside events.csv. By default, masks.
        join: Treat the consecutive files of each camera in a folder as one video.
        ray: `local`, a cluster's address or `off`. By default Ray starts only where it pays.
        on_event: Is called with the start and the end of each event: for a stream as they come, else at the end.
        **options: The arguments of `Detector`, such as `preset`, `sensitivity`, `roi` and `min_length`.

    Raises:
        IncompleteError: If some inputs could not be read. The others are finished, and are in its `result`.
    """
    detector = Detector(**options)
    wanted = wanted_outputs(outputs, output is not None, detector.controls)
    if is_stream(inputs := listed_if_paths(inputs)):
        if join:
            raise GraphmodError("join: has no effect on a stream of frames")
        if output is not None:
            raise GraphmodError("a stream is answered frame by frame and writes nothing; leave `output` out")
        return _detect_stream(inputs, detector, on_event)
    if detector.max_delay is not None:
        raise GraphmodError("max_delay: has no effect on a whole video")
    inputs, config = Inputs.of(inputs, join), detector.config
    scratch = tempfile.TemporaryDirectory(prefix="graphmod-") if output is None else None
    folder, address = place(scratch.name if scratch else output or "", changing=True), ray or inputs.address(config)
    with (
        Workspace(folder, create=True).locked() as workspace,
        runner_for(workspace, address, config, inputs.datasets) as runner,
    ):
        found = detect_into(workspace, runner, inputs, detector, wanted)
    for name, video in found.items():
        for notice in Announcer(name).notices(video.events, video.events):
            on_event(notice)
    videos = {name: replace(video, _scratch=scratch) for name, video in found.items()}
    result = DetectResult(videos, None if scratch else workspace.paths.root)
    if failures := workspace.manifest.detect_failures:
        raise IncompleteError(failures, result)
    return result


def _detect_stream(source: Iterable[np.ndarray], detector: Detector, on_event: Listener) -> Iterator[FrameResult]:
    announcer = Announcer("stream")
    for settled in _settle_stream(source, detector):
        for notice in announcer.notices(settled.started, settled.events):
            on_event(notice)
        yield from settled.frames


def _settle_stream(source: Iterable[np.ndarray], detector: Detector) -> Iterator[Settled]:
    """If the source fails or gives something that is no frame, the frames before are answered, and then it raises."""
    try:
        for frame in source:
            yield detector.push(frame)
            if detector.finished:
                break
    except Exception:
        yield detector.close()
        raise
    yield detector.close()
