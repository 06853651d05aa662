"""Frames from a folder of pictures."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from graphmod.errors import InputError
from graphmod.threads import in_threads
from graphmod.video.black import with_black_start
from graphmod.video.frames import as_rgb, spaced
from graphmod.video.images import Header, check_size, file_number, read_image, verified_header
from graphmod.video.intensity import SAMPLES, IntensityRange
from graphmod.video.order import order_taken
from graphmod.video.timeline import Damage, Size, Timeline, usual_period

_SAME_SHAPE = 0.02
"""How much the proportions of two photos may differ. Trail cameras take smaller pictures by night."""


@dataclass(frozen=True)
class ImageFrames:
    """Image files, one per frame."""

    folder: Path
    names: tuple[str, ...]
    """In natural order. `Timeline.order` gives the order in which they were taken."""

    def sources(self) -> list[object]:
        return [self.folder / name for name in self.names]

    def number(self, index: int) -> int:
        number = file_number(Path(self.names[index]))
        return index + 1 if number is None else number

    def name(self, timeline: Timeline, index: int) -> str:
        """The file of the frame at `index`."""
        return self.names[int(timeline.order[index])]

    def scan(self) -> Timeline:
        found = in_threads(_header_or_error, [self.folder / name for name in self.names])
        headers = [header for header in found if isinstance(header, Header)]
        if not headers:
            raise InputError(str(found[0]))
        order = order_taken(self.folder, self.names, [one.taken if isinstance(one, Header) else None for one in found])
        ((size, _),) = Counter(header.size for header in headers).most_common(1)
        faults = (_fault(self.folder / self.names[at], found[at], size) for at in order.positions)
        damage = tuple(Damage(index, index + 1, fault) for index, fault in enumerate(faults) if fault)
        timeline = Timeline(len(self.names), size, damage=damage, began=order.began, order=order.positions)
        if order.starts is not None:
            timeline = replace(timeline, starts=order.starts, period=usual_period(order.starts), is_dated=True)
        if any(header.is_deep for header in headers):
            sampled = spaced(timeline.sound(range(timeline.count)), SAMPLES)
            samples = (read_image(self.folder / self.name(timeline, index)) for index in sampled)
            timeline = replace(timeline, intensities=IntensityRange.of(samples))
        return with_black_start(self, timeline)

    def read(self, timeline: Timeline, indices: Sequence[int], size: Size | None = None) -> Iterator[np.ndarray]:
        size = size or timeline.size
        for index in timeline.stand_ins(indices):
            pixels = read_image(self.folder / self.name(timeline, index), at_least=size)
            yield as_rgb(timeline.intensities.to_uint8(pixels) if timeline.intensities else pixels, size)


def _header_or_error(path: Path) -> Header | InputError:
    try:
        return verified_header(path)
    except InputError as error:
        return error


def _fault(path: Path, header: Header | InputError, size: Size) -> str | None:
    """Why a picture cannot be a frame of `size`, if so."""
    if isinstance(header, InputError):
        return str(header)
    if header.taken and abs(header.size[1] * size[0] / (header.size[0] * size[1]) - 1) <= _SAME_SHAPE:
        return None
    try:
        check_size(path, header.size, size)
    except InputError as error:
        return str(error)
    return None
