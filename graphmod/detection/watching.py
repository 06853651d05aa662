"""`graphmod.watch`: live cameras side by side, and the output folder that they share."""

import logging
import signal
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from typing import TYPE_CHECKING, Any

from graphmod.detection.camera import Camera, Report
from graphmod.detection.detector import Detector
from graphmod.detection.notices import Listener, ignore
from graphmod.detection.opening import OFF, ray_log
from graphmod.detection.outputs import wanted_outputs
from graphmod.detection.tables import TABLES, count_crossings, write_tables
from graphmod.errors import GraphmodError, IncompleteError
from graphmod.places import Place, place
from graphmod.segment.base import wants_device
from graphmod.store.manifest import Event, Results, Track
from graphmod.store.publishing import staging
from graphmod.store.workspace import Workspace
from graphmod.video.addresses import Address, is_live

if TYPE_CHECKING:
    from graphmod.cluster.actors import Actor

_OUTPUTS = ("masks", "clips")
_POLL_SECONDS = 0.03
_SAVING_SHARE = 0.05
"""The tables are written whole each time. As they grow, that is done less often, to take this share of the time."""
_RETRY_SECONDS = 10.0
_log = logging.getLogger("graphmod")


@dataclass
class Watched:
    """What one camera has given."""

    address: str
    """Without its password."""
    _results: Results
    frames: int = 0
    dropped: int = 0
    """Frames that there was no time for."""

    @property
    def events(self) -> list[Event]:
        return self._results.events

    @property
    def tracks(self) -> list[Track]:
        return self._results.tracks

    @property
    def counts(self) -> dict[str, dict[str, int]]:
        """For each line and zone by name, the crossings in each of its directions."""
        return count_crossings(self._results.boundaries, self.tracks)

    def add(self, report: Report, has_masks: bool) -> bool:
        """Take in a report, and say whether there is something new to save."""
        results, ended = self._results, [notice.event for notice in report.notices if notice.kind == "end"]
        self.frames, self.dropped = self.frames + len(report.frames), self.dropped + report.dropped
        if has_masks and report.frames:
            results.masks = [(results.masks[0][0] if results.masks else report.frames[0], report.frames[-1] + 1)]
        results.events += ended
        results.tracks += report.tracks
        results.files += [file for file in dict.fromkeys(report.files) if file not in results.files]
        return bool(ended or report.tracks or report.files)


def watch(
    addresses: str | Sequence[str],
    output: Place,
    *,
    outputs: Collection[str] = (),
    ray: str | None = None,
    on_event: Listener = ignore,
    stop: threading.Event | None = None,
    **options: Any,
) -> dict[str, Watched]:
    """Watch cameras until Ctrl-C, SIGTERM, `stop` or the time `end`. Returns what each gave, by its video's name.

    Args:
        addresses: `rtsp://`, `rtsps://`, `http://` or `https://` addresses, or capture devices such as `/dev/video0`.
        output: The folder to write to. Each call adds a video for each camera, and replaces none.
        outputs: Which of masks and clips to write beside the tables.
        ray: `local` or a cluster's address, to run each camera on an actor. By default they run in this process.
        on_event: Is called when an event starts, and when it ends.
        stop: Set it from another thread to end the call.
        **options: The arguments of `Detector`.

    Raises:
        IncompleteError: If a camera never gave a picture, or failed for good. Its `result` is what would be returned.
    """
    sources, detector = _addresses(addresses), Detector(**options)
    wanted, stop = wanted_outputs(outputs, True, detector.controls), stop or threading.Event()
    if refused := sorted(wanted - set(_OUTPUTS)) + ["fps"] * bool(detector.controls.fps):
        raise GraphmodError(f"{refused[0]}: is for files, and has no effect on a live address")
    with Workspace(place(output, changing=True), create=True).locked() as workspace, ExitStack() as stack:
        workspace.require_own(*TABLES)
        stack.enter_context(staging(workspace))  # It clears what empty masks leave there.
        start = stack.enter_context(_starter(ray or OFF, workspace, detector))
        stack.enter_context(_stopped_by_signals(stop))
        watcher = _Watcher(workspace, "masks" in wanted)
        names = [watcher.add_video(source, detector) for source in sources]
        watcher.save()
        try:
            for source, name in zip(sources, names, strict=True):
                watcher.cameras[name] = start(source, name, deepcopy(detector), workspace.paths, wanted)
            watcher.run(stop, on_event)
        finally:  # If `on_event` has raised, as when a pipe is closed, the open events are still closed and stored.
            stop.set()
            watcher.run(stop, ignore)
            watcher.save()
    if watcher.failures:
        raise IncompleteError(watcher.failures, watcher.videos)
    return watcher.videos


def _addresses(given: str | Sequence[str]) -> list[Address]:
    typed = [given] if isinstance(given, str) else list(given)
    if not typed or not all(map(is_live, typed)):
        raise GraphmodError(
            "expected only rtsp://, http:// or /dev/video addresses; give files to a command of their own"
        )
    return list(dict.fromkeys(map(Address.of, typed)))


class _RemoteCamera:
    """A `Camera` on a Ray actor."""

    def __init__(self, actor: "Actor") -> None:
        self._actor = actor

    def report(self) -> Report:
        try:
            return self._actor.ask("report") or Report()
        except GraphmodError as error:
            return Report(is_last=True, failure=str(error))

    def stop(self) -> None:
        self._actor.tell("stop")


@contextmanager
def _starter(address: str, workspace: Workspace, detector: Detector) -> Iterator[Callable[..., Camera | _RemoteCamera]]:
    """Gives what starts a camera, from the arguments of `Camera`."""
    if address == OFF:
        yield Camera
        return
    from graphmod.cluster.actors import actors

    config, shared = detector.config, [workspace.paths.manifest_file]
    gpu = wants_device(config) and config.device != "cpu"
    with actors(address, config.cluster, ray_log(workspace), shared, gpu) as start:
        yield lambda *arguments: _RemoteCamera(start(Camera, *arguments))


@contextmanager
def _stopped_by_signals(stop: threading.Event) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM sets `stop`. A second one of the same kind does what it did before."""
    is_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if is_main}

    def handle(number: Any, _: object) -> None:
        stop.set()
        signal.signal(number, before[number] or signal.SIG_DFL)

    with ExitStack() as stack:
        for number, handler in before.items():
            signal.signal(number, handle)
            stack.callback(signal.signal, number, handler or signal.SIG_DFL)
        yield


class _Watcher:
    """Gathers the cameras' reports into the manifest and the tables."""

    def __init__(self, workspace: Workspace, has_masks: bool) -> None:
        self._workspace, self._has_masks, self._began = workspace, has_masks, datetime.now()
        self.cameras: dict[str, Camera | _RemoteCamera] = {}
        """Those that are still at work."""
        self.videos, self.failures = dict[str, Watched](), dict[str, str]()
        self._is_saved, self._next_save = True, 0.0

    def add_video(self, address: Address, detector: Detector) -> str:
        """Make room for a camera's results, under a name that nothing in the folder has."""
        results, paths = self._workspace.manifest.results, self._workspace.paths
        taken = {name.casefold() for name in results}
        names = (f"{address.name}{f'-{at}' * (at > 1)}/{self._began:%Y%m%d-%H%M%S}" for at in count(1))
        free = (name for name in names if not paths.outputs(name).exists() and not paths.masks(name).exists())
        name = next(name for name in free if name.casefold() not in taken)
        results[name] = Results(source=address.shown, boundaries=list(detector.controls.boundaries))
        self.videos[name] = Watched(address.shown, results[name])
        return name

    def run(self, stop: threading.Event, on_event: Listener) -> None:
        """Until every camera has given its last report."""
        is_stopping = False
        while self.cameras:
            if stop.is_set() and not is_stopping:
                is_stopping = True
                for camera in self.cameras.values():
                    camera.stop()
            for name, camera in list(self.cameras.items()):
                self._take(name, report := camera.report())
                for notice in report.notices:
                    on_event(notice)
            if not self._is_saved and time.monotonic() >= self._next_save:
                self._save_if_possible()
            time.sleep(_POLL_SECONDS)

    def save(self) -> None:
        workspace = self._workspace
        try:
            with workspace.writes(*TABLES):
                write_tables(workspace.paths, workspace.manifest.results)
        except GraphmodError:
            workspace.save()  # The manifest holds every row, so the next command can write the tables.
            raise
        self._is_saved = True

    def _take(self, name: str, report: Report) -> None:
        video = self.videos[name]
        self._is_saved &= not video.add(report, self._has_masks)
        for note in report.notes:
            _log.warning("%s: %s", video.address, note)
        if report.is_last:
            del self.cameras[name]
        if report.failure:
            self.failures[name] = f"{video.address}: {report.failure}"
            if self.cameras:
                _log.warning("%s", self.failures[name])

    def _save_if_possible(self) -> None:
        """A table that is open in a spreadsheet, or a full disk, must not end the watch."""
        began = time.monotonic()
        try:
            self.save()
            self._next_save = began + (time.monotonic() - began) / _SAVING_SHARE
        except GraphmodError as error:
            _log.warning("%s", error)
            self._next_save = began + _RETRY_SECONDS
