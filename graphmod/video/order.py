"""The order in which a folder's pictures, or a recorder's files, were taken."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from graphmod.errors import InputError
from graphmod.video.dates import Reading, channel, readings
from graphmod.video.timeline import spread

_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_DAY = 86_400
_CLEARLY_WIDER = 10
"""A cycle begins after its widest gap if that is this many times the gap from its last value round to its first."""
_log = logging.getLogger("graphmod")


class Order(NamedTuple):
    positions: list[int]
    """Indices into the names, from the first that was taken to the last."""
    starts: np.ndarray | None = None
    """Strictly rising seconds from the first, in that order, if they are known."""
    began: datetime | None = None


def order_taken(
    folder: Path, names: Sequence[str], exif: Sequence[datetime | None] = (), is_strict: bool = True
) -> Order:
    """Order files by the times in their names, else by `exif`, else by their counters.

    Args:
        folder: Names the files in messages.
        names: In natural order (2 before 10).
        exif: When each was taken, where it says so.
        is_strict: Whether a name that is unlike the others is an error.

    Raises:
        InputError: If the names are not one sequence, or could be read in two orders.
    """
    stems = [name.rpartition(".")[0] for name in names]
    has_exif = len({time for time in exif if time}) > 1 and 2 * sum(map(bool, exif)) > len(names)
    found = readings(stems)
    if len(channels := {channel(stem): name for stem, name in zip(stems, names, strict=True)}) > 1 and found:
        one, other, *_ = channels.values()
        raise InputError(f"{folder / other}: is from another camera than {one}; keep one sequence in a folder")
    if found and not (has_exif and (len(found) > 1 or found[0].resolution == _DAY or not found[0].has_dates)):
        return _by_names(folder, names, _likeliest(folder, names, found))
    if not has_exif:
        if is_strict:
            _check_sequence(folder, names)
        return Order(_by_counter(folder, names, stems))
    counted = _by_counter(folder, names, stems, warn=False)
    return _by_exif(folder, names, counted, exif)


def _likeliest(folder: Path, names: Sequence[str], found: Sequence[Reading]) -> Reading:
    """Of `01-02-2024` as the 1st of February and as the 2nd of January."""
    orders = [sorted(range(len(names)), key=reading.times.__getitem__) for reading in found]
    for one, other in zip(orders[0], orders[-1], strict=True):
        if one != other:
            raise InputError(
                f"{folder}: the order is ambiguous: {names[one]} comes before {names[other]} if the day is written "
                "first, and after it if the month is; rename the files with the year first"
            )
    spans = [max(reading.times) - min(reading.times) for reading in found]
    if len(found) > 1 and spans[0] == spans[1]:
        _log.warning("%s: is taken to have the day first in its date", folder / names[0])
    return found[spans.index(min(spans))]


def _by_names(folder: Path, names: Sequence[str], reading: Reading) -> Order:
    times = reading.times
    if not reading.has_dates:  # Then those before midnight come first.
        seconds = [(time - min(times)).total_seconds() for time in times]
        first = _cycle_start(seconds, _DAY, least_ratio=1)
        times = [time + timedelta(days=int(second < first)) for time, second in zip(times, seconds, strict=True)]
    if len(set(times)) == 1:
        _check_sequence(folder, names)
        return Order(_by_counter(folder, names, reading.rests))
    positions = sorted(_by_counter(folder, names, reading.rests, warn=False), key=times.__getitem__)
    for one, other in pairwise(positions):
        if (times[one], reading.rests[one]) == (times[other], reading.rests[other]):
            raise InputError(f"{folder / names[other]}: has the time of {names[one]}; keep one sequence in a folder")
    if reading.resolution == _DAY and len(set(times)) < len(times):
        return Order(positions)
    order = _timed(positions, [times[at] for at in positions], reading.resolution)
    return order if reading.has_dates else order._replace(began=None)


def _by_exif(folder: Path, names: Sequence[str], counted: list[int], exif: Sequence[datetime | None]) -> Order:
    times, last = {}, next(time for at in counted if (time := exif[at]))
    for at in counted:  # A picture without a time stays behind the one that is counted before it.
        times[at] = last = exif[at] or last
    if clash := next((pair for pair in pairwise(counted) if times[pair[1]] < times[pair[0]]), None):
        _log.warning(
            "%s: the order is ambiguous: %s is numbered after %s, but EXIF says that it was taken before; EXIF is used",
            *(folder, names[clash[1]], names[clash[0]]),
        )
    positions = sorted(counted, key=times.__getitem__)
    return _timed(positions, [times[at] for at in positions], 1)


def _timed(positions: list[int], times: Sequence[datetime], resolution: float) -> Order:
    seconds = np.array([(time - times[0]).total_seconds() for time in times])
    return Order(positions, spread(seconds, resolution), times[0])


def _by_counter(folder: Path, names: Sequence[str], stems: Sequence[str], warn: bool = True) -> list[int]:
    """Natural order, but `1.04` before `1.2`, and `IMG_9999` before `IMG_0001` where a counter rolled over."""
    positions = list(range(len(stems)))
    texts = [_NUMBER.findall(stem) for stem in stems]
    if len({_NUMBER.sub("0", stem.lower()) for stem in stems}) > 1 or not texts[0]:
        return positions
    numbers = [tuple(map(Decimal, found)) for found in texts]
    if len(set(numbers)) == len(numbers):
        positions.sort(key=numbers.__getitem__)
    counters = [found[-1] for found in texts]
    widths = set(map(len, counters))
    if len({one[:-1] for one in numbers}) > 1 or len(widths) > 1 or min(widths) < 3 or "." in "".join(counters):
        return positions
    values, cycle = list(map(int, counters)), 10 ** min(widths)
    first = _cycle_start(values, cycle, _CLEARLY_WIDER)
    if first == min(values) and (maybe := _cycle_start(values, cycle, 2)) != first and warn:
        _log.warning(
            "%s: the order is ambiguous: %s is taken to be first, but if the counter rolled over, %s is",
            *(folder, names[positions[0]], names[values.index(int(maybe))]),
        )
    return sorted(positions, key=lambda at: values[at] < first)


def _cycle_start(values: Sequence[float], cycle: float, least_ratio: float) -> float:
    """The first of some values that may have passed `cycle` and started again from 0."""
    rising = np.unique(values)
    gaps, round_the_end = np.diff(rising), cycle - rising[-1] + rising[0]
    if not len(gaps) or gaps.max() <= least_ratio * round_the_end:
        return rising[0]
    return rising[gaps.argmax() + 1]


def _check_sequence(folder: Path, names: Sequence[str]) -> None:
    """Refuse numbered files that are not one run of frames, such as a run with a copy or a screenshot in it."""
    stems = [name.lower().rpartition(".")[0] for name in names]
    patterns = [_NUMBER.sub("0", stem) for stem in stems]
    ((usual, count),) = Counter(patterns).most_common(1)
    seen: dict[object, str] = {}
    for name, stem, pattern in zip(names, stems, patterns, strict=True):
        if pattern != usual and 2 * count > len(names):
            like = names[patterns.index(usual)]
            raise InputError(f"{folder / name}: is not named like {like}; keep one sequence in a folder")
        if (first := seen.setdefault(tuple(map(Decimal, _NUMBER.findall(stem))), name)) != name:
            raise InputError(f"{folder / name}: has the number of {first}; keep one sequence in a folder")
