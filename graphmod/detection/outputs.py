"""The files that `detect` writes for one video."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from graphmod.detection import exports
from graphmod.detection.first_pass import FirstPass
from graphmod.detection.masks import write_mask
from graphmod.detection.results import FrameResult, VideoResult
from graphmod.errors import GraphmodError, InputError
from graphmod.pages import pictures
from graphmod.pages.render import render
from graphmod.store.files import write_bytes, writing
from graphmod.store.layout import Layout
from graphmod.store.manifest import Results
from graphmod.store.text_tables import to_csv
from graphmod.video.frames import ImageFrames
from graphmod.video.movie import write_movie

FILES = {"overlay": "overlay.mp4", "mot": "tracks.txt", "coco": "tracks.json", "summary": "summary.html"}
OUTPUTS = ("masks", *FILES, "clips")
_THUMBNAILS = 120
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


class Written(NamedTuple):
    activity: np.ndarray
    """As in `VideoResult`."""
    files: list[str]
    """Those in the video's folder under videos/."""


@dataclass(frozen=True)
class OutputJob:
    wanted: Collection[str]
    staged: Layout
    """Where the outputs wait to be published."""

    def __call__(self, task: tuple[VideoResult, FirstPass]) -> tuple[str, Written | InputError]:
        """A video's name, and what was written for it or why its footage could not be read again."""
        try:
            return task[0].name, self._write(*task)
        except InputError as error:
            return task[0].name, error

    def _write(self, video: VideoResult, first_pass: FirstPass) -> Written:
        folder, activity = self.staged.outputs(video.name), np.zeros((first_pass.timeline.count, 3), np.int32)
        files = [FILES[kind] for kind in FILES if kind in self.wanted]
        for frame in video:
            activity[frame.index] = video.measure(frame)
            if "masks" in self.wanted:
                write_mask(self.staged, video.name, frame.index, frame.mask)
        video = replace(video, activity=activity)
        for kind in FILES.keys() & self.wanted:
            path = folder / FILES[kind]
            if kind == "overlay":
                write_movie(path, _annotated(video, first_pass), len(video.activity) / video.times[-1])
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
        return Written(activity, files)


def _file_name(first_pass: FirstPass, index: int) -> str:
    frames = first_pass.video.frames
    return (
        f"{first_pass.video.name}/{frames.names[index] if isinstance(frames, ImageFrames) else f'{index + 1:06}.jpg'}"
    )


def _annotated(video: VideoResult, first_pass: FirstPass) -> Iterator[tuple[np.ndarray, float, float]]:
    for frame, image in zip(video, first_pass.video.frames.read(first_pass.timeline, video.indices), strict=True):
        yield annotate(image, frame), frame.time, video.times[frame.index + 1]


def _summary(video: VideoResult, first_pass: FirstPass) -> bytes:
    peaks = {event.peak for event in sorted(video.events, key=lambda event: event.start - event.end)[:_THUMBNAILS]}
    thumbnails = {}
    for frame in (frame for frame in video if frame.index in peaks):
        (image,) = first_pass.video.frames.read(first_pass.timeline, [frame.index])
        thumbnails[frame.index] = pictures.data_uri(pictures.jpeg(annotate(image, frame), 400))
    (start, end), edges = (
        video.times[[video.indices.start, video.indices.stop]],
        video.indices[:: 1 + len(video) // 500],
    )
    heights = np.sqrt(np.maximum.reduceat(video.activity[: video.indices.stop, 1], edges))
    curve = np.c_[1000 * (video.times[edges] - start) / (end - start), 100 - 92 * heights / max(1, heights.max())]
    moving = sum(event.end - event.start for event in video.events)
    facts = {"name": video.name, "size": video.size, "frames": len(video), "start": start, "end": end, "moving": moving}
    return render("summary", events=video.events, thumbnails=thumbnails, curve=curve.tolist(), clock=clock, **facts)
