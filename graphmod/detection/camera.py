"""One live source and its `Detector`, at work in a thread. It writes its own clips and masks, and reports the rest."""

import math
import threading
import time
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

import av

from graphmod.detection.detector import Detector, Settled
from graphmod.detection.mask_files import write_mask
from graphmod.detection.notices import Announcer, Notice
from graphmod.detection.outputs import clip_name
from graphmod.detection.tables import Gap, gaps_csv
from graphmod.errors import GraphmodError
from graphmod.store.files import write_bytes
from graphmod.store.layout import Layout
from graphmod.store.manifest import Track
from graphmod.video.addresses import Address
from graphmod.video.copying import Picture
from graphmod.video.feed import BACKLOG, Connected, Ended, Feed, Lost, Shot
from graphmod.video.filters import Converter, upright_size
from graphmod.video.recording import Recorder, Sound
from graphmod.video.timeline import Display

LIVE_DELAY = 0.4
"""The `max_delay` of a camera's detector, in seconds."""
_LONGEST_DOUBT = 60.0
"""Seconds of motion that are held for a clip, beyond `min_length`, while it does not yet count as an event."""
_DROPS_TOLD_EVERY = 60.0


@dataclass
class Report:
    """What has happened at a camera since its last report."""

    notices: list[Notice] = field(default_factory=list)
    tracks: list[Track] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    """Those written in videos/NAME."""
    frames: list[int] = field(default_factory=list)
    """Those settled."""
    dropped: int = 0
    notes: list[str] = field(default_factory=list)
    is_last: bool = False
    failure: str = ""


class Camera:
    """It starts at once. `report` and `stop` may be called from any thread, or on a Ray actor."""

    def __init__(self, address: Address, name: str, detector: Detector, paths: Layout, wanted: Collection[str]) -> None:
        self._name, self._detector, self._paths, self._wanted = name, detector, paths, wanted
        self._feed, self._announcer = Feed(address, "clips" in wanted), Announcer(name)
        self._report, self._reporting, self._stopping = Report(), threading.Lock(), threading.Event()
        self._display = Display()
        self._convert: Converter | None = None
        self._recorder: Recorder | None = None
        self._open: Notice | None = None
        """The start of the event that is going on."""
        self._gaps: list[Gap] = []
        self._cause = ""
        """Why the camera cannot be reached, while that is so."""
        self._latest: float | None = None
        """The second of the latest frame."""
        self._settled_time, self._is_finite, self._clock_began = 0.0, False, time.monotonic()
        self._drops_reported, self._drops_told, self._drops_told_at = 0, 0, -math.inf
        threading.Thread(target=self._run, daemon=True).start()

    def report(self) -> Report:
        with self._reporting:
            report, self._report = self._report, Report()
            report.dropped = self._feed.dropped - self._drops_reported
            self._drops_reported += report.dropped
        return report

    def stop(self) -> None:
        """Close the open event and its files. The last report follows."""
        self._stopping.set()

    def _run(self) -> None:
        self._feed.start()
        failure = ""
        for step in (self._watch, self._finish):
            try:
                step()
            except Exception as error:  # It is this camera's alone, and the others go on.
                failure = failure or (str(error) if isinstance(error, GraphmodError) else repr(error))
        self._feed.stop()
        with self._reporting:
            self._report.is_last, self._report.failure = True, failure

    def _watch(self) -> None:
        while not (self._stopping.is_set() or self._detector.finished):
            match item := self._feed.take(0.1):
                case Shot():
                    self._look(item)
                case Picture() | Sound() if self._recorder:
                    self._recorder.add(item)
                case Connected():
                    self._connect(item)
                case Lost():
                    self._lose(item.cause)
                case Ended(failure) if failure:
                    raise GraphmodError(f"cannot read the video: {failure}")
                case Ended():
                    break
                case None if self._is_overdue():
                    break
        if self._latest is None:
            raise GraphmodError(f"gave no picture: {self._cause}" if self._cause else "gave no picture")

    def _is_overdue(self) -> bool:
        """Whether `end` has passed on this machine's clock, as it does while a camera is dead."""
        end = self._detector.controls.end or math.inf
        is_waiting = self._cause or self._latest is not None  # The first attempt to connect may take its time.
        return bool(is_waiting) and not self._is_finite and time.monotonic() - self._clock_began > end + BACKLOG

    def _finish(self) -> None:
        self._publish(self._detector.close(), is_last=True)

    def _connect(self, connection: Connected) -> None:
        if self._latest is None:
            self._display, self._is_finite, self._clock_began = (
                connection.display,
                connection.is_finite,
                time.monotonic(),
            )
            self._detector.max_delay = self._detector.max_delay or (None if connection.is_finite else LIVE_DELAY)
        if self._gaps:
            self._gaps[-1] = replace(self._gaps[-1], end=connection.time)
            self._write_gaps()
        if self._cause:
            self._note("connected")
        self._recorder = Recorder(connection.pictures, connection.has_sound) if connection.pictures else None
        self._cause = ""

    def _lose(self, cause: str) -> None:
        if self._latest is not None and not self._cause:
            self._publish(self._detector.flush(), is_last=True)
            self._gaps.append(Gap(self._latest, None, self._feed.time_of_day(self._latest), cause))
            self._write_gaps()
        if cause != self._cause:
            self._note(f"{cause}; trying again until it answers")
        self._recorder, self._cause = None, cause

    def _look(self, shot: Shot) -> None:
        # A camera may come back with frames of another size. They are scaled, so that regions and lines still fit.
        self._convert = self._convert or Converter(self._display, upright_size(shot.frame, self._display))
        self._latest = shot.time
        self._publish(self._detector.push(self._convert(shot.frame), shot.time))
        if self._feed.dropped > self._drops_told and shot.time > self._drops_told_at + _DROPS_TOLD_EVERY:
            self._drops_told, self._drops_told_at = self._feed.dropped, shot.time
            self._note(f"cannot keep up, and has dropped {self._drops_told} frames so far")

    def _publish(self, settled: Settled, is_last: bool = False) -> None:
        """Write and report what is settled. `is_last` says that nothing more comes over this connection."""
        notices = list(map(self._dated, self._announcer.notices(settled.started, settled.events)))
        tracks = [replace(track, time_of_day=self._feed.time_of_day(track.start)) for track in settled.tracks]
        with self._reporting:
            self._report.notices += notices
            self._report.tracks += tracks
            self._report.frames += [frame.index for frame in settled.frames]
        for frame in settled.frames:
            self._settled_time = frame.time
            if "masks" in self._wanted:
                write_mask(self._paths, self._name, frame.index, frame.size, frame.objects)
        if self._recorder:
            try:
                self._record(self._recorder, notices, is_last)
            except av.FFmpegError as error:
                self._recorder = None
                self._note(f"writes no clips until it next connects: {error.strerror}")

    def _dated(self, notice: Notice) -> Notice:
        """With the time of day, which at an event's end is the one that its start was given."""
        date = self._open.event.time_of_day if self._open else self._feed.time_of_day(notice.event.start)
        notice = replace(notice, event=replace(notice.event, time_of_day=date))
        self._open = notice if notice.kind == "start" else None
        return notice

    def _record(self, recorder: Recorder, notices: list[Notice], is_last: bool) -> None:
        controls, event = self._detector.controls, self._detector.open_event
        for notice in notices:
            if notice.kind == "start":
                recorder.begin(self._clip(notice), notice.event.start - controls.before)
            recorder.extend(self._clip(notice), notice.event.end + controls.after, notice.kind == "end")
        if self._open and event:
            recorder.extend(self._clip(self._open), event.end + controls.after, False)
        for path in recorder.write(is_last):
            self._add_file(f"clips/{path.name}")
        earliest = max(self._settled_time, (self._latest or 0) - _LONGEST_DOUBT)  # None is settled before `start`.
        if event and not self._open:
            earliest = max(event.start, earliest - _LONGEST_DOUBT - (controls.min_length or 0))
        recorder.forget_before(earliest - controls.before)

    def _clip(self, notice: Notice) -> Path:
        return self._paths.outputs(self._name) / clip_name(notice.number)

    def _write_gaps(self) -> None:
        write_bytes(self._paths.outputs(self._name) / "gaps.csv", gaps_csv(self._gaps))
        self._add_file("gaps.csv")

    def _add_file(self, name: str) -> None:
        with self._reporting:
            self._report.files.append(name)

    def _note(self, text: str) -> None:
        with self._reporting:
            self._report.notes.append(f"{datetime.now():%Y-%m-%d %H:%M:%S}: {text}")
