"""Dates and times of day, as cameras write them into names and metadata."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR, _DAY = r"(?P<year>(?:19|20)\d\d)", r"(?P<day>\d\d?)"
_MONTH = rf"(?P<month>\d\d?|(?:{'|'.join(_MONTHS)})[a-z]*)"
_APART = r"[-_., ]{1,2}"
_SUFFIX = r"s?(?:[-_ \u202f]?(?P<half>[ap])\.?m(?![a-z])\.?)?(?!\d)"
_FRACTION = r"(?:(?:[.,]|[-_]?(?=\d{3}(?!\d)))(?P<fraction>\d+))?"
_TIME = rf"(?P<hour>\d\d?(?=\D)|\d\d)[-_.:h ]?(?P<minute>\d\d)(?:[-_.:m ]?(?P<second>\d\d){_FRACTION})?{_SUFFIX}"
_THEN_TIME = rf"(?:(?:[-_, t]{{0,3}}|[-_ ]at[-_ ]){_TIME}|(?!\d))"
_SPELLINGS = {
    "year first": rf"{_YEAR}{_APART}{_MONTH}{_APART}{_DAY}{_THEN_TIME}",
    "compact": rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d){_THEN_TIME}",
    "day first": rf"{_DAY}(?:{_APART}|(?=[a-z])){_MONTH}(?:{_APART}|(?<=[a-z])){_YEAR}{_THEN_TIME}",
    "month first": rf"{_MONTH}{_APART}{_DAY}{_APART}{_YEAR}{_THEN_TIME}",
    "compact, day first": rf"(?P<day>\d\d)(?P<month>\d\d){_YEAR}(?=[-_ ]?\d{{6}}){_THEN_TIME}",
    "compact, month first": rf"(?P<month>\d\d)(?P<day>\d\d){_YEAR}(?=[-_ ]?\d{{6}}){_THEN_TIME}",
    "short year first": rf"(?P<year>[123]\d)(?P<month>\d\d)(?P<day>\d\d)(?=[-_ ]\d{{6}}){_THEN_TIME}",
    "Unix time": r"(?P<epoch>1\d{9})(?:\.|(?=(?:\d{3}){0,3}(?![\d.])))(?P<fraction>\d*)",
    "time alone": rf"(?=\d\d?[-.:h]\d\d[-.:m]\d\d(?![-.:]\d\d(?!\d))){_TIME}",
}
_PATTERNS = {name: re.compile(rf"(?<!\d){pattern}") for name, pattern in _SPELLINGS.items()}
_CHANNEL = re.compile(r"(?<![a-z])(?:ch|channel|cam|camera)[-_ ]?(\d{1,3})(?!\d)")
_FIRST_YEAR = 1990
"""Earlier dates in metadata are those of a clock that was never set."""


class Reading(NamedTuple):
    """One way to read the times in some names."""

    spelling: str
    times: list[datetime]
    resolution: float
    """Seconds: a day, a minute or a second."""
    rests: list[str]
    """Each name in lower case, with `0` in the place of its time."""

    @property
    def has_dates(self) -> bool:
        return self.spelling != "time alone"


def readings(stems: Sequence[str]) -> list[Reading]:
    """The ways in which all of these names hold a time: none, one, or two where day and month could be swapped."""
    found: list[Reading] = []
    for spelling, pattern in _PATTERNS.items():
        if found and not spelling.endswith("month first"):
            break
        with suppress(ValueError):
            reading = _read(spelling, pattern, stems)
            if all(reading.times != other.times for other in found):
                found.append(reading)
    return found


def _read(spelling: str, pattern: re.Pattern[str], stems: Sequence[str]) -> Reading:
    """Raises ValueError if a name is not spelt so."""
    matches = []
    for stem in stems:
        if (match := pattern.search(stem.lower())) is None:
            raise ValueError(stem)
        matches.append(match)
    parts = [match.groupdict() for match in matches]
    clocks = sorted(int(one["hour"] + one["minute"] + (one["second"] or "")) for one in parts if one.get("hour"))
    if len(clocks) > 1 and clocks[0] <= 1 and clocks[-1] - clocks[0] == len(clocks) - 1 and "compact" in spelling:
        raise ValueError("a counter follows the date, not a time")
    resolution = min(1 if one.get("epoch") or one["second"] else 60 if one["hour"] else 86_400 for one in parts)
    rests = [f"{match.string[: match.start()]}0{match.string[match.end() :]}" for match in matches]
    return Reading(spelling, [_time(one) for one in parts], resolution, rests)


def _time(parts: Mapping[str, str | None]) -> datetime:
    fraction = timedelta(seconds=float(f"0.{parts.get('fraction') or 0}"))
    if epoch := parts.get("epoch"):
        return datetime.fromtimestamp(int(epoch), UTC) + fraction
    month = parts.get("month") or "1"
    year, day = int(parts.get("year") or 2000), int(parts.get("day") or 1)
    hour, minute, second = (int(parts[name] or 0) for name in ("hour", "minute", "second"))
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    month_number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
    return datetime(year + 2000 * (year < 100), month_number, day, hour, minute, second) + fraction


def channel(stem: str) -> tuple[int, ...]:
    """The camera's number in a name such as `ch02_0017` or `cam1-20240101`, if it has one."""
    return tuple(map(int, _CHANNEL.findall(stem.lower())))


def recorded_at(stem: str, metadata: Mapping[str, str]) -> datetime | None:
    """When a video file began. Its name is the camera's local time, and copying keeps it, so that comes first."""
    found = readings([stem])
    if len(found) == 1 and found[0].has_dates and found[0].resolution <= 60:
        return found[0].times[0]
    tags = {name.lower(): value for name, value in metadata.items()}
    for name in ("com.apple.quicktime.creationdate", "creation_time"):
        with suppress(KeyError, ValueError):
            if (time := datetime.fromisoformat(tags[name])).year >= _FIRST_YEAR:
                return time
    return None
