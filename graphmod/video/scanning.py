"""A video file's timeline, with a place for every frame that it should have."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL.GifImagePlugin import GifImageFile

from graphmod.errors import InputError, reading
from graphmod.threads import cores
from graphmod.video.damage import Diagnosis
from graphmod.video.timeline import Damage, Decoding, Timeline, usual_period
from graphmod.video.trace import Trace, trace

_DOUBTFUL = 3
"""In a reordered stream, so many frames between two damaged ones may build on either."""


def scan_file(path: Path) -> tuple[Timeline, bool]:
    """A file's timeline, and whether its frames have more than 8 bits."""
    found = trace(path, Decoding(strict=True, one_thread=cores() == 1))
    by_index = len(found.stamps) < found.indexed
    has_errors = found.refused or len(found.shown) + len(found.hidden) < len(found.stamps)
    if by_index or (has_errors and not found.decoding.one_thread):  # Threads report an error some packets late.
        found = trace(path, Decoding(strict=True, one_thread=True, by_index=by_index))
    if _is_always_refused(found) or _is_refused_only_at_its_start(found):
        found = trace(path, replace(found.decoding, strict=False))
    if not found.stamps:
        raise InputError(f"{path}: holds no frames")
    if found.format == "gif" and not _is_whole_gif(path):
        found.broken.add(len(found.stamps) - 1)
    return _timeline(path, Diagnosis(found)), found.is_deep


def _is_always_refused(found: Trace) -> bool:
    """Some cameras break a harmless rule of their codec after every key frame. That is their habit, not damage."""
    groups = np.unique(np.searchsorted(sorted(found.keys), list(found.refused), "right"))
    return bool(found.refused and (not found.shown or np.count_nonzero(groups) >= max(3, len(found.keys) - 1)))


def _is_refused_only_at_its_start(found: Trace) -> bool:
    """A clip cut from a longer stream may open with frames that mention earlier ones, which they do not need."""
    first, second, *_ = *sorted(found.keys), len(found.stamps), len(found.stamps)
    is_cut_out = first > 0 or any(stamp < found.stamps[first] for stamp in found.stamps[first:second])
    return bool(found.refused) and is_cut_out and max(found.refused) < second


def _is_whole_gif(path: Path) -> bool:
    """A GIF states no length, but Pillow notices a cut."""
    with reading(path, "the video"), path.open("rb") as file:
        try:
            with GifImageFile(file) as gif:
                gif.seek(gif.n_frames - 1)
                gif.load()
        except (OSError, EOFError, IndexError):
            return False
    return True


def _timeline(path: Path, found: Diagnosis) -> Timeline:
    if found.trace.first is None or not len(found.packets) or found.damaged.all():
        raise InputError(f"{path}: cannot read the video: no frame of it is whole")
    places = np.arange(len(found.packets)) + np.cumsum(found.lost[:-1])
    count = len(places) + int(found.lost.sum())
    positions, decoding = _positions(found)
    timeline = replace(
        found.trace.first,
        count=count,
        period=found.trace.stated_period,
        counted=None if found.first_uncounted is None else int(places[found.first_uncounted]),
        positions=positions[np.searchsorted(places, np.arange(count)).clip(max=len(places) - 1)],
        decoding=decoding,
    )
    if found.stamped_times is not None:
        times = found.stamped_times + found.step * np.cumsum(np.maximum(found.lost[:-1] - found.room, 0))
        starts = np.interp(
            np.arange(count), [0, *places, count], [0, *times, times[-1] + found.step * (count - places[-1])]
        )
        timeline = replace(timeline, starts=starts, period=usual_period(starts))
    return replace(timeline, damage=_damage(path, found, timeline, places))


def _positions(found: Diagnosis) -> tuple[np.ndarray, Decoding]:
    """What finds each decoded frame again: its stamp, if those of the sound frames rise and are theirs alone."""
    stamps = np.array(found.trace.stamps)
    sound = stamps[found.packets[~found.damaged]]
    by_stamp = bool((np.diff(sound) > 0).all() and np.isin(stamps, sound).sum() == len(sound))
    positions = np.nan_to_num(stamps[found.packets]).astype(np.int64) if by_stamp else found.ordinals
    return positions, replace(found.trace.decoding, by_stamp=by_stamp, one_thread=bool(found.trace.refused))


def _damage(path: Path, found: Diagnosis, timeline: Timeline, places: np.ndarray) -> tuple[Damage, ...]:
    """`places` gives the index in the timeline of each decoded frame."""
    times, ends, count = timeline.times(), timeline.ends(), timeline.count
    is_damaged = np.ones(count, bool)
    is_damaged[places] = found.damaged
    stretches: list[list[int]] = []
    for start, stop in np.flatnonzero(np.diff(is_damaged, prepend=False, append=False)).reshape(-1, 2).tolist():
        if found.is_reordered and found.trace.format == "avi":  # Its stamps do not say which frames are lost.
            start = max(0, start - _DOUBTFUL)
        if stretches and found.is_reordered and start - stretches[-1][1] <= _DOUBTFUL:
            stretches[-1][1] = stop
        else:
            stretches.append([start, stop])
    causes = [
        (start, stop, f"is damaged from {times[start]:.2f} s to {ends[stop - 1]:.2f} s (frames {start + 1} to {stop})")
        for start, stop in stretches
    ]
    for at in places[found.pauses].tolist():
        causes.append((at, at, f"is damaged: nothing is left from {ends[at - 1]:.2f} s to {times[at]:.2f} s"))
    if found.is_cut:
        stated = f" of {times[-1] + found.missing_seconds:.2f} s" if found.missing_seconds else ""
        causes.append((count, count, f"is cut short: it ends at {times[-1]:.2f} s{stated} (frame {count})"))
    return tuple(Damage(start, stop, f"{path}: {cause}") for start, stop, cause in sorted(causes))
