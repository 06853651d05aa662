"""The files that `detect` writes for one video."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from graphmod.detection import exports
from graphmod.detection.controls import Controls
from graphmod.detection.events import EventBuilder
from graphmod.detection.first_pass import FirstPass
from graphmod.detection.mask_files import write_mask
from graphmod.detection.overlay import RunningCounts, annotate
from graphmod.detection.results import VideoResult
from graphmod.detection.tables import clock, damage_csv, date_text
from graphmod.detection.tracks import TrackBuilder
from graphmod.errors import GraphmodError, InputError
from graphmod.pages import pictures
from graphmod.pages.render import render
from graphmod.store.files import write_bytes, writing
from graphmod.store.layout import Layout
from graphmod.store.manifest import Event, Results
from graphmod.store.publishing import results_of
from graphmod.video.cutting import write_clip
from graphmod.video.folders import ImageFrames
from graphmod.video.joined import JoinedFrames
from graphmod.video.movie import write_movie
from graphmod.video.names import storable

FILES = {"overlay": "overlay.mp4", "mot": "tracks.txt", "coco": "tracks.json", "summary": "summary.html"}
OUTPUTS = ("masks", *FILES, "clips")
_THUMBNAILS = 120
"""Most events that the summary page shows a picture of."""
_MOST_NAMED = 20


def wanted_outputs(named: Collection[str] | None, has_folder: bool, controls: Controls) -> set[str]:
    wanted = set(["masks"] * has_folder if named is None else [named] if isinstance(named, str) else named)
    if wanted - set(OUTPUTS) or (wanted and not has_folder):
        known = ", ".join(OUTPUTS)
        raise GraphmodError(f"outputs = {sorted(wanted)}: these need an output folder, and are among {known}")
    if (controls.before or controls.after) and "clips" not in wanted:
        raise GraphmodError("before and after: have no effect unless clips are written")
    return wanted


def _placed(event: Event, first_pass: FirstPass) -> Event:
    """The event with its time of day and its files."""
    frames, timeline, indices = first_pass.video.frames, first_pass.timeline, range(event.first, event.last + 1)
    files = [first_pass.video.path.name] if first_pass.video.path else []
    if isinstance(frames, ImageFrames):
        files = [
            frames.name(timeline, at) for at in (indices if len(indices) <= _MOST_NAMED else (event.first, event.last))
        ]
    elif isinstance(frames, JoinedFrames):
        first, last = (timeline.place_in_parts(index)[0] for index in (event.first, event.last))
        files = [file.path.name for file in frames.files[first : last + 1]]
    return replace(event, time_of_day=timeline.time_of_day(event.first), files=tuple(map(storable, files)))


@dataclass(frozen=True)
class OutputJob:
    wanted: Collection[str]
    staged: Layout
    """Where the outputs wait to be published."""
    controls: Controls

    def __call__(self, task: tuple[VideoResult, FirstPass]) -> tuple[str, Results | InputError]:
        """A video's name, and what was written for it or why its footage could not be read again."""
        try:
            return task[0].name, self._write(*task)
        except InputError as error:
            return task[0].name, error

    def _write(self, video: VideoResult, first_pass: FirstPass) -> Results:
        folder, builder, events = self.staged.outputs(video.name), EventBuilder(self.controls), []
        files = [FILES[kind] for kind in FILES if kind in self.wanted]
        tracks = TrackBuilder(self.controls.boundaries)
        for frame in video:
            events += builder.add(frame)
            tracks.add(frame)
            if "masks" in self.wanted:
                write_mask(self.staged, video.name, frame.index, frame.size, frame.objects)
        timeline = first_pass.timeline
        video = replace(
            video,
            events=[_placed(event, first_pass) for event in events + builder.close()],
            tracks=[replace(track, time_of_day=timeline.time_of_day(track.first)) for track in tracks.close()],
        )
        if timeline.damage:
            files.append("damage.csv")
            write_bytes(folder / files[-1], damage_csv(timeline))
        for kind in FILES.keys() & self.wanted:
            path = folder / FILES[kind]
            if kind == "overlay":
                write_movie(path, _annotated(video, first_pass, self.controls), timeline.rate, timeline.display)
            elif kind == "summary":
                write_bytes(path, _summary(video, first_pass))
            else:
                with writing(path) as file:
                    if kind == "mot":
                        exports.write_mot(file, video)
                    else:
                        exports.write_coco(file, video, lambda index: _file_name(first_pass, index))
        for number, event in enumerate(video.events if "clips" in self.wanted else (), 1):
            files.append(clip_name(number))
            write_clip(folder / files[-1], first_pass.video.frames, timeline, self._clip_frames(event, video.times))
        masks = [(video.indices.start, video.indices.stop)] if "masks" in self.wanted else []
        found = {"events": video.events, "tracks": video.tracks, "boundaries": self.controls.boundaries}
        return results_of(first_pass.footage(), masks=masks, files=files, **found)

    def _clip_frames(self, event: Event, times: np.ndarray) -> range:
        """The event's frames, and those that start within the times before and after it."""
        limits = np.array([event.start - self.controls.before, event.end + self.controls.after]) - 1e-6
        return range(*np.searchsorted(times[:-1], limits).tolist())


def clip_name(number: int) -> str:
    return f"clips/event-{number:04}.mp4"


def _file_name(first_pass: FirstPass, index: int) -> str:
    frames = first_pass.video.frames
    name = frames.name(first_pass.timeline, index) if isinstance(frames, ImageFrames) else f"{index + 1:06}.jpg"
    return f"{first_pass.video.name}/{name}"


def _annotated(
    video: VideoResult, first_pass: FirstPass, controls: Controls
) -> Iterator[tuple[np.ndarray, float, float]]:
    images = first_pass.video.frames.read(replace(first_pass.timeline, black=0), video.indices)
    counts = RunningCounts(controls.boundaries, video.tracks)
    for frame, image in zip(video, images, strict=True):
        yield counts.draw(annotate(image, frame), frame.time), frame.time, frame.end


def _summary(video: VideoResult, first_pass: FirstPass) -> bytes:
    peaks = {event.peak for event in sorted(video.events, key=lambda event: event.start - event.end)[:_THUMBNAILS]}
    thumbnails, areas = {}, np.zeros(video.indices.stop)
    for frame in video:
        areas[frame.index] = frame.area
        if frame.index in peaks:
            (image,) = first_pass.video.frames.read(first_pass.timeline, [frame.index])
            thumbnails[frame.index] = pictures.data_uri(pictures.jpeg(annotate(image, frame), 400))
    start, end = video.times[[video.indices.start, video.indices.stop]]
    edges = video.indices[:: 1 + len(video) // 500]  # The timeline has up to 500 bars, in a box of 1000 by 100.
    heights = np.sqrt(np.maximum.reduceat(areas, edges))
    curve = np.c_[1000 * (video.times[edges] - start) / (end - start), 100 - 92 * heights / max(1, heights.max())]
    moving = sum(event.end - event.start for event in video.events)
    facts = {"name": video.name, "size": video.size, "frames": len(video), "start": start, "end": end, "moving": moving}
    return render(
        "summary",
        events=video.events,
        damage=first_pass.timeline.damage,
        date=date_text,
        thumbnails=thumbnails,
        curve=curve.tolist(),
        clock=clock,
        **facts,
    )
