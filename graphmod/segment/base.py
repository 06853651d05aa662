"""What a segmenter is, how one is found by name, and what its output must satisfy."""

import inspect
import os
import pkgutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from graphmod.config import Config
from graphmod.errors import GraphmodError
from graphmod.instances import Instance
from graphmod.motion.clip import Clip, Motion
from graphmod.motion.proposer import WEIGHTS, proposer_file
from graphmod.plugins import own_class
from graphmod.store.fingerprint import file_hash

MAX_INSTANCES = 2000
"""Most instances in one frame."""
BUILT_IN = {
    "motion": "graphmod.segment.motion:MotionSegmenter",
    "sam": "graphmod.segment.sam:SamSegmenter",
    "detectron2": "graphmod.segment.mask_rcnn:Detectron2Segmenter",
    "coco": "graphmod.segment.coco:CocoInstances",
    "png": "graphmod.segment.pngs:PngInstances",
}


class Segmenter(Protocol):
    """Built once per worker from `segmenter_options`. It also gets `device` and `videos` (all their names)
    if it has such parameters.
    """

    def segment(self, clip: Clip) -> Iterable[Sequence[Instance]]:
        """The instances of each frame of the clip, in order.

        If it has a parameter `motions`, that gets an iterator of each frame's `Motion`. It must take a frame's
        before it yields that frame's instances.
        """


def segmenter_class(name: str) -> type[Segmenter]:
    target = BUILT_IN.get(name.lower(), name)
    if ":" not in target and "." not in target:
        raise GraphmodError(f"setting segmenter = {name!r}: expected {', '.join(BUILT_IN)} or module:Class")
    return pkgutil.resolve_name(target) if name.lower() in BUILT_IN else own_class("segmenter", name)


def wants_device(config: Config) -> bool:
    return "device" in inspect.signature(segmenter_class(config.segmenter)).parameters


def arguments(config: Config, videos: Sequence[str] = ()) -> dict[str, Any]:
    """The segmenter's keyword arguments, checked against its signature."""
    signature, offered = (
        inspect.signature(segmenter_class(config.segmenter)),
        {"device": config.device, "videos": videos},
    )
    given = {name: value for name, value in offered.items() if name in signature.parameters} | config.segmenter_options
    try:
        signature.bind(**given)
    except TypeError as error:
        raise GraphmodError(f"setting segmenter_options: segmenter {config.segmenter}: {error}") from error
    return given


def sources(config: Config) -> list[object]:
    """All that decides a segmenter's output: its settings, the files that they name, weights and a user's code."""
    arguments(config)
    texts = [value for value in config.segmenter_options.values() if isinstance(value, str) and value]
    files = [Path(text).absolute() for text in texts if os.path.exists(text)]  # noqa: PTH110 (never raises)
    files = [file for path in files for file in (sorted(path.rglob("*")) if path.is_dir() else [path])]
    if config.segmenter.lower() not in BUILT_IN:
        files.append(Path(inspect.getfile(segmenter_class(config.segmenter))))
    return [config.segmenter, config.segmenter_options, files, _revisions(config), weights_key(config.proposer)]


def weights_key(proposer: str) -> list[str]:
    """Hashes of the networks behind a proposer: its own file, and the shipped ones that all proposers share."""
    shared = [path for path in sorted(WEIGHTS.glob("*.onnx")) if not path.name.startswith("proposer-")]
    return [file_hash(path) for path in (proposer_file(proposer), *shared)]


def _revisions(config: Config) -> dict[str, str]:
    if config.segmenter.lower() != "sam":
        return {}
    from graphmod.segment.networks import REVISIONS  # It imports torch, which only `sam` waits for.

    return REVISIONS


def check_count(where: object, count: int) -> None:
    if count > MAX_INSTANCES:
        raise GraphmodError(f"{where}: {count:,} instances are above the limit of {MAX_INSTANCES:,} a frame")


def checked(
    segmenter: Segmenter, clip: Clip, motions: Iterator[Motion], roi: np.ndarray | None
) -> Iterator[list[Instance]]:
    """The segmenter's instances for each frame, but for empty ones, damaged frames' and those outside the ROI."""
    offered = {"motions": motions} if "motions" in inspect.signature(segmenter.segment).parameters else {}
    frames, (height, width) = iter(segmenter.segment(clip, **offered)), clip.size
    for index in clip.indices:
        where, instances = f"{clip.name}, frame {index + 1}: {type(segmenter).__name__}", next(frames, None)
        if instances is None:
            raise GraphmodError(f"{where} gave nothing; it must give a list for every frame, even an empty one")
        kept = [instance for instance in instances if instance.mask.any() and not clip.timeline.damaged[index]]
        check_count(where, len(kept))
        for instance in kept:
            left, top, right, bottom = instance.box
            if min(left, top) < 0 or right > width or bottom > height:
                raise GraphmodError(f"{where} gave the box {instance.box}, outside the {width}x{height} frame")
        yield [instance for instance in kept if roi is None or roi[instance.window][instance.mask].any()]
