"""The files that `detect` writes for one video."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import cv2
import numpy as np

from graphmod.detection import exports
from graphmod.detection.events import EventBuilder
from graphmod.detection.first_pass import FirstPass
from graphmod.detection.frames import FrameResult
from graphmod.detection.results import VideoResult
from graphmod.errors import GraphmodError, InputError
from graphmod.instances import Instance, draw_mask
from graphmod.pages import pictures
from graphmod.pages.render import render
from graphmod.store.files import write_bytes, writing
from graphmod.store.layout import Layout
from graphmod.store.manifest import Results
from graphmod.store.publishing import results_of
from graphmod.store.text_tables import to_csv
from graphmod.video.frames import ImageFrames, Size
from graphmod.video.movie import write_movie

FILES = {"overlay": "overlay.mp4", "mot": "tracks.txt", "coco": "tracks.json", "summary": "summary.html"}
OUTPUTS = ("masks", *FILES, "clips")
_THUMBNAILS = 120
"""Most events that the summary page shows a picture of."""
_FAST_PNG = (cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE)
_COLOURS = ((0, 200, 150), (255, 170, 0), (80, 150, 255), (255, 90, 140), (170, 120, 255), (150, 220, 40))


def wanted_outputs(named: Collection[str] | None, has_folder: bool) -> set[str]:
    wanted = set(["masks"] * has_folder if named is None else [named] if isinstance(named, str) else named)
    if wanted - set(OUTPUTS) or (wanted and not has_folder):
        known = ", ".join(OUTPUTS)
        raise GraphmodError(f"outputs = {sorted(wanted)}: these need an output folder, and are among {known}")
    return wanted


def clock(seconds: float) -> str:
    minutes, millis = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{millis / 1000:06.3f}"


def events_csv(videos: Mapping[str, Results]) -> bytes:
    header = ["video", "event", "start_seconds", "end_seconds", "start", "end", "first_frame", "last_frame", "objects"]
    rows = (
        [name, number, e.start, e.end, clock(e.start), clock(e.end), e.first + 1, e.last + 1, e.objects]
        for name in sorted(videos)
        for number, e in enumerate(videos[name].events, 1)
    )
    return to_csv(header, rows)


def annotate(image: np.ndarray, frame: FrameResult) -> np.ndarray:
    """A copy of an RGB frame with each object outlined in its track's colour."""
    picture = image.copy()
    for track, one in zip(frame.track_ids.tolist(), frame.objects, strict=True):
        colour, size = _COLOURS[track % len(_COLOURS)], max(0.35, len(image) / 1300)
        picture[one.window] = pictures.outlined(picture[one.window], one.mask, colour, 1 + len(image) // 500)
        cv2.putText(picture, str(track), (one.box[0], max(10, one.box[1] - 3)), 0, size, colour, 1, cv2.LINE_AA)
    return picture


def write_mask(paths: Layout, video: str, index: int, size: Size, moving: Iterable[Instance]) -> None:
    """Write the union of a frame's moving instances as a PNG. `detect` and sweeps write every mask through this."""
    write_bytes(paths.mask(video, index), cv2.imencode(".png", draw_mask(moving, size), _FAST_PNG)[1].tobytes())


@dataclass(frozen=True)
class OutputJob:
    wanted: Collection[str]
    staged: Layout
    """Where the outputs wait to be published."""
    threshold: float

    def __call__(self, task: tuple[VideoResult, FirstPass]) -> tuple[str, Results | InputError]:
        """A video's name, and what was written for it or why its footage could not be read again."""
        try:
            return task[0].name, self._write(*task)
        except InputError as error:
            return task[0].name, error

    def _write(self, video: VideoResult, first_pass: FirstPass) -> Results:
        folder, builder, events = self.staged.outputs(video.name), EventBuilder(self.threshold), []
        files = [FILES[kind] for kind in FILES if kind in self.wanted]
        for frame in video:
            events += builder.add(frame)
            if "masks" in self.wanted:
                write_mask(self.staged, video.name, frame.index, frame.size, frame.objects)
        video = replace(video, events=events + builder.close())
        for kind in FILES.keys() & self.wanted:
            path = folder / FILES[kind]
            if kind == "overlay":
                write_movie(path, _annotated(video, first_pass), first_pass.rate)
            elif kind == "summary":
                write_bytes(path, _summary(video, first_pass))
            else:
                with writing(path) as file:
                    if kind == "mot":
                        exports.write_mot(file, video)
                    else:
                        exports.write_coco(file, video, lambda index: _file_name(first_pass, index))
        for number, event in enumerate(video.events if "clips" in self.wanted else (), 1):
            indices = range(event.first, event.last + 1)
            images = first_pass.video.frames.read(first_pass.timeline, indices)
            files.append(f"clips/event-{number:04}.mp4")
            timed = ((image, video.times[at], video.times[at + 1]) for at, image in zip(indices, images, strict=True))
            write_movie(folder / files[-1], timed, len(indices) / (event.end - event.start))
        masks = [(video.indices.start, video.indices.stop)] if "masks" in self.wanted else []
        return results_of(first_pass.footage(), masks=masks, files=files, events=video.events)


def _file_name(first_pass: FirstPass, index: int) -> str:
    frames = first_pass.video.frames
    return (
        f"{first_pass.video.name}/{frames.names[index] if isinstance(frames, ImageFrames) else f'{index + 1:06}.jpg'}"
    )


def _annotated(video: VideoResult, first_pass: FirstPass) -> Iterator[tuple[np.ndarray, float, float]]:
    for frame, image in zip(video, first_pass.video.frames.read(first_pass.timeline, video.indices), strict=True):
        yield annotate(image, frame), frame.time, frame.end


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
    return render("summary", events=video.events, thumbnails=thumbnails, curve=curve.tolist(), clock=clock, **facts)
