"""What one pass over a source finds out: how many frames it has, when each was taken, and which cannot be used."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import accumulate
from typing import Annotated

import numpy as np
from pydantic import PlainSerializer, PlainValidator, TypeAdapter

from graphmod.errors import one_line
from graphmod.video.intensity import IntensityRange

Size = tuple[int, int]
"""Height and width in pixels."""
Numbers = Annotated[
    Sequence[float] | np.ndarray, PlainValidator(np.asarray), PlainSerializer(lambda x: np.asarray(x).tolist())
]

DEFAULT_RATE = 25.0
"""Frames a second, for a source that has no times of its own."""
_PAUSE_PERIODS, _SHORTEST_PAUSE = 3, 1.0
"""A wait for the next frame is a pause in the recording if it is longer than this many periods and seconds."""
_LONGEST_JITTER = 0.25
"""Seconds. Waits up to this long are a variable rate, and count towards the usual period."""
_LONGEST_PERIOD = 30.0
"""Frames that are more seconds apart than this are separate moments, each of which lasts `_SHORTEST_PAUSE`."""
_STILLS_SHARE = 0.08
"""Footage is stills if this share of its frames comes after such a wait. Trail cameras take up to ten in a burst."""


@dataclass(frozen=True)
class Damage:
    """The frames from `start` up to `stop`, counted from 0, could not be read.

    `start` equals `stop` where something is lost that cannot be counted, such as the end of a cut file.
    """

    start: int
    stop: int
    message: str
    """One line that names the file and the cause."""

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "message", one_line(self.message)
        )  # A path need not be UTF-8, but what is stored must.


@dataclass(frozen=True)
class Display:
    """How a video file asks to be shown."""

    filters: tuple[tuple[str, str], ...] = ()
    """The names and arguments of the FFmpeg filters that turn it upright."""
    pixel_aspect: tuple[int, int] = (1, 1)
    """An upright pixel's width and height."""
    primaries: int = 1
    transfer: int = 1
    """Colour tags, as H.273 numbers them. 1 is BT.709."""


@dataclass(frozen=True)
class Decoding:
    """How a video file's frames are found again."""

    by_stamp: bool = False
    """Whether `Timeline.positions` are stamps, to which a decoder can seek. Else they count the decoded frames."""
    strict: bool = False
    """Whether the decoder that counted them dropped every frame with an error."""
    one_thread: bool = False
    """After an error, a decoder with several threads loses sound frames too."""
    by_index: bool = False
    """Whether an AVI's packets are taken from its index, since damage has broken the chain of its chunks."""


@dataclass(frozen=True)
class Timeline:
    """With this, `Frames.read` can start anywhere."""

    count: int
    size: Size
    starts: Numbers = ()
    """The second at which each frame starts, rising from 0. Empty if the frames are `period` apart."""
    period: float = 0.0
    """The usual seconds from one frame to the next, or 0 if the source does not say."""
    damage: tuple[Damage, ...] = ()
    """Damaged frames keep their places, so that no other frame shifts against its truth or its time."""
    counted: int | None = None
    """If set, an unknown number of frames is lost at this one, so later frames cannot be matched to their truth."""
    black: int = 0
    """How many black frames a camera gave before its first picture."""
    began: datetime | None = None
    """The date and time of the first frame, where the source tells it."""
    is_dated: bool = False
    """Whether each frame has a date of its own, as photos do."""
    positions: Numbers = ()
    """Where each frame is in its video file, as `Decoding` explains."""
    order: Numbers = ()
    """For each frame of a folder, the index of its file among the folder's names."""
    intensities: IntensityRange | None = None
    """Set for footage of more than 8 bits, which is scaled by it."""
    display: Display = Display()
    decoding: Decoding = Decoding()
    parts: tuple["Timeline", ...] = ()
    """The timelines of the files that were joined."""
    typed_rate: float | None = None
    """Frames a second, where a user has overruled the source's own times."""

    def times(self) -> np.ndarray:
        """float (count + 1,): the second at which each frame starts, counted from the first, and last the end."""
        if len(self.starts) and not self.typed_rate:
            return np.append(self.starts, self.starts[-1] + self._length)
        starts = np.arange(self.count + 1) * self._period
        return starts if self._length == self._period else np.append(starts[:-1], starts[-2] + self._length)

    def ends(self) -> np.ndarray:
        """float (count,): the second at which each frame ends. Before a pause, that is not when the next starts."""
        times = self.times()
        is_pause = np.diff(times) > max(_SHORTEST_PAUSE, _PAUSE_PERIODS * self._length)
        return np.where(is_pause, times[:-1] + self._length, times[1:])

    def at_rate(self, rate: float | None) -> "Timeline":
        """The same frames at `rate` frames a second, or at their own times if that is None."""
        return replace(self, typed_rate=rate)

    def time_of_day(self, index: int) -> datetime | None:
        """The date and time at which a frame was taken, if they are known."""
        if self.parts:
            part, within = self.place_in_parts(index)
            if own := self.parts[part].at_rate(self.typed_rate).time_of_day(within):
                return own
        is_own = len(self.starts) and (self.is_dated or not self.typed_rate)
        second = self.starts[index] if is_own else index * self._period
        return self.began and self.began + timedelta(seconds=round(float(second), 3))

    def place_in_parts(self, index: int) -> tuple[int, int]:
        """Which of the joined files holds a frame, and the frame's index there."""
        part = bisect_right(self._part_starts, index) - 1
        return part, index - self._part_starts[part]

    @property
    def rate(self) -> float:
        """The usual frames a second. Pauses do not lower it."""
        return 1 / self._period

    @cached_property
    def is_stills(self) -> bool:
        """Whether the frames are photos, taken so far apart that nothing can be followed from one to the next."""
        waits = np.diff(self.times()[:-1])
        return len(waits) > 0 and bool(np.mean(waits > _LONGEST_PERIOD) >= _STILLS_SHARE)

    @property
    def _period(self) -> float:
        return 1 / self.typed_rate if self.typed_rate else self.period or 1 / DEFAULT_RATE

    @property
    def _length(self) -> float:
        """How long a frame lasts if no other follows it in time."""
        return self._period if self._period <= _LONGEST_PERIOD else _SHORTEST_PAUSE

    @cached_property
    def _part_starts(self) -> list[int]:
        return list(accumulate((part.count for part in self.parts[:-1]), initial=0))

    @cached_property
    def damaged(self) -> np.ndarray:
        """bool (count,): the frames that have no picture of their own, being damaged or `black`."""
        damaged = np.zeros(self.count, bool)
        damaged[: self.black] = True
        for stretch in self.damage:
            damaged[stretch.start : stretch.stop] = True
        return damaged

    def sound(self, indices: Sequence[int]) -> list[int]:
        """The undamaged frames among `indices`, or those that stand in for them if there is none."""
        return [index for index in indices if not self.damaged[index]] or sorted(set(self.stand_ins(indices)))

    def stand_ins(self, indices: Sequence[int]) -> Sequence[int]:
        """For each index, the frame whose picture is shown: itself, or if it is damaged the nearest sound one."""
        if not self.damage:
            return [max(index, self.black) for index in indices] if self.black else indices
        sound = np.flatnonzero(~self.damaged)
        return sound[np.searchsorted((sound[:-1] + sound[1:]) / 2, indices)].tolist()

    def damage_report(self, name: str) -> dict[str, str]:
        """A line for each damaged stretch of the video `name`, as the failures of an `IncompleteError`."""
        return {f"{name}, damage {number}": stretch.message for number, stretch in enumerate(self.damage, 1)}

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The timeline in the form in which it is cached."""
        return {"json": np.frombuffer(_JSON.dump_json(self), np.uint8)}

    @staticmethod
    def from_arrays(arrays: Mapping[str, np.ndarray]) -> "Timeline":
        return _JSON.validate_json(arrays["json"].tobytes())


_JSON = TypeAdapter(Timeline)


def usual_period(starts: np.ndarray) -> float:
    """The mean seconds between two or more rising `starts`, without the pauses."""
    steps = np.diff(starts)
    return float(steps[steps <= max(_LONGEST_JITTER, _PAUSE_PERIODS * np.quantile(steps, 0.5, method="lower"))].mean())


def spread(stamps: np.ndarray, widest: float) -> np.ndarray:
    """Sorted times made strictly rising: equal ones share the wait until the next, at most `widest` for them all."""
    values, firsts, counts = np.unique(stamps, return_index=True, return_counts=True)
    spacing = np.minimum(np.diff(values, append=np.inf), widest) / counts
    return stamps + (np.arange(len(stamps)) - np.repeat(firsts, counts)) * np.repeat(spacing, counts)
