"""The CSV files that `detect` writes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from graphmod.store.files import write_bytes
from graphmod.store.layout import Layout
from graphmod.store.manifest import Boundary, Event, Results, Track
from graphmod.store.text_tables import to_csv
from graphmod.video.timeline import Timeline

TABLES = ("events.csv", "tracks.csv", "counts.csv")
"""These cover every video in the folder."""
_STRETCH_COLUMNS = ("start_seconds", "end_seconds", "start", "end", "first_frame", "last_frame")


def write_tables(paths: Layout, videos: Mapping[str, Results]) -> None:
    """Write the `TABLES`. A folder that has never had a line or a zone gets no counts.csv."""
    write_bytes(paths.events, _events_csv(videos))
    write_bytes(paths.tracks, _tracks_csv(videos))
    if any(results.boundaries for results in videos.values()) or paths.counts.exists():
        write_bytes(paths.counts, _counts_csv(videos))


def clock(seconds: float) -> str:
    minutes, millis = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{millis / 1000:06.3f}"


def date_text(time: datetime | None) -> str:
    return time.isoformat(" ", "milliseconds" if time.microsecond else "seconds") if time else ""


def count_crossings(boundaries: Sequence[Boundary], tracks: Iterable[Track]) -> dict[str, dict[str, int]]:
    """For each line and zone by name, the crossings in each of its directions."""
    counted = Counter[tuple[str, str]](
        (crossing.name, crossing.direction) for track in tracks for crossing in track.crossings
    )
    return {one.name: {direction: counted[one.name, direction] for direction in one.directions} for one in boundaries}


def _stretch(start: float, end: float, first: int, last: int) -> list[object]:
    return [start, end, clock(start), clock(end), first + 1, last + 1]


def _events_csv(videos: Mapping[str, Results]) -> bytes:
    header = ["video", "event", *_STRETCH_COLUMNS, "objects", "time_of_day", "files", "classes", "peak_area", "score"]
    rows = (
        [name, number, *_event_cells(event)]
        for name in sorted(videos)
        for number, event in enumerate(videos[name].events, 1)
    )
    return to_csv(header, rows)


def _event_cells(event: Event) -> list[object]:
    return [
        *_stretch(event.start, event.end, event.first, event.last),
        event.objects,
        date_text(event.time_of_day),
        "; ".join(event.files),
        "; ".join(event.classes),
        event.peak_area or "",
        "" if event.score is None else f"{event.score:.3f}",
    ]


def _tracks_csv(videos: Mapping[str, Results]) -> bytes:
    """Each line and zone adds columns, which are empty for the videos that do not have it."""
    header = ["video", "track", "class", *_STRETCH_COLUMNS, "time_of_day", "from_x", "from_y", "to_x", "to_y"]
    header += ["path_length", "speed", "area", "score"]
    found = [
        (name, track, _boundary_cells(videos[name], track)) for name in sorted(videos) for track in videos[name].tracks
    ]
    added = list(dict.fromkeys(column for _, _, cells in found for column in cells))
    rows = ([name, *_track_cells(track), *(cells.get(column, "") for column in added)] for name, track, cells in found)
    return to_csv(header + added, rows)


def _track_cells(track: Track) -> list[object]:
    return [
        track.id,
        track.category,
        *_stretch(track.start, track.end, track.first, track.last),
        date_text(track.time_of_day),
        *map(round, (*track.origin, *track.destination, track.path_length)),
        f"{track.speed:.1f}",
        track.area,
        f"{track.score:.3f}",
    ]


def _boundary_cells(video: Results, track: Track) -> dict[str, object]:
    cells: dict[str, object] = {}
    for name, counts in count_crossings(video.boundaries, [track]).items():
        cells |= {f"{name}:{direction}": count for direction, count in counts.items()}
        if name in track.zone_seconds:
            cells[f"{name}:seconds"] = f"{track.zone_seconds[name]:.3f}"
    return cells


def _counts_csv(videos: Mapping[str, Results]) -> bytes:
    rows = (
        [video, name, direction, count]
        for video in sorted(videos)
        for name, counts in count_crossings(videos[video].boundaries, videos[video].tracks).items()
        for direction, count in counts.items()
    )
    return to_csv(["video", "name", "direction", "count"], rows)


@dataclass(frozen=True)
class Gap:
    """A time in which a camera could not be reached. It has no `end` while it lasts."""

    start: float
    end: float | None
    time_of_day: datetime | None
    cause: str


def gaps_csv(gaps: Iterable[Gap]) -> bytes:
    rows = ([gap.start, gap.end or "", date_text(gap.time_of_day), gap.cause] for gap in gaps)
    return to_csv(["start_seconds", "end_seconds", "time_of_day", "cause"], rows)


def damage_csv(timeline: Timeline) -> bytes:
    """A row per damaged stretch. A loss that cannot be counted in frames, such as a cut, has no frame numbers."""
    times, ends, rows = timeline.times().tolist(), timeline.ends().tolist(), []
    for damage in timeline.damage:
        if damage.stop > damage.start:
            row = _stretch(times[damage.start], ends[damage.stop - 1], damage.start, damage.stop - 1)
        else:
            row = [*_stretch(ends[damage.start - 1] if damage.start else 0, times[damage.start], 0, 0)[:4], "", ""]
        rows.append([*row, damage.message])
    return to_csv([*_STRETCH_COLUMNS, "damage"], rows)
