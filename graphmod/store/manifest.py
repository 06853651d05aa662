"""The manifest, graphmod.json: what a workspace holds, and which of its files graphmod wrote."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

VERSION = 2
"""The format of the manifest and of every table in a workspace."""


class _Record(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Chunk(_Record):
    start: int
    """The first frame, counted from 0."""
    stop: int
    """One past the last frame."""
    key: str
    """Fingerprint of the frames and settings behind its instances and features."""
    truth_key: str
    """Fingerprint of the truth behind its labels."""

    @property
    def indices(self) -> range:
        return range(self.start, self.stop)


class Footage(_Record):
    """How a video is known again."""

    source: str = ""
    """Its file or folder. Empty for arrays and generated scenes, and in records of version 1."""
    joined: list[str] = []
    """The files in that folder that `--join` made one video of."""
    content: str = ""
    """Hash of its length and of samples throughout, which survives renaming and moving. Empty in version 1."""
    opening: str = ""
    """Hash of its first mebibyte or image: all that version 1 knew of it."""

    def has_content_of(self, other: "Footage") -> bool:
        return self.content == other.content if self.content and other.content else self.opening == other.opening

    def is_same_video(self, other: "Footage") -> bool:
        """Whether it is the same footage anywhere, or the same file whatever that now holds."""
        return self.has_content_of(other) or self.source == other.source != ""


class VideoRecord(Footage):
    name: str
    category: str
    labelled: bool
    """Whether it has truth."""
    ucsd: bool = False
    """Whether it belongs to the UCSD dataset."""
    key: str = ""
    """Fingerprint of its frames."""
    size: tuple[int, int] = (0, 0)
    """Height and width."""
    chunks: list[Chunk] = []

    @property
    def frames(self) -> int:
        return sum(len(chunk.indices) for chunk in self.chunks)

    @property
    def indices(self) -> range:
        """The frames that were looked at."""
        return range(self.chunks[0].start, self.chunks[-1].stop)


class Detection(_Record):
    """What `detect` last did with one video."""

    video: VideoRecord
    settings: dict[str, Any]
    """The settings that made its nodes."""
    model: str
    """The file in detect-models/ that scored them."""
    answers_key: str = ""
    """Fingerprint of the answers about it that were used."""


@dataclass(frozen=True)
class Event:
    """A stretch of time in which something moves."""

    start: float
    end: float
    """Seconds. The end is where the last frame stops showing."""
    first: int
    last: int
    """Frames, counted from 0."""
    peak: int
    """The frame in which the most pixels move. An event stored by version 1 has its first frame here."""
    objects: int
    """The most objects in one frame."""
    time_of_day: datetime | None = None
    """The date and time at which it starts, where the file, its name or EXIF tells them."""
    files: tuple[str, ...] = ()
    """The names of the files that hold it. Of more than 20 pictures, only the first and the last are named."""
    classes: tuple[str, ...] = ()
    """Those of its objects, where the segmenter names them. The one seen most often comes first."""
    peak_area: int | None = None
    """The pixels that move in the `peak` frame. An event stored by version 1 has none, nor a score."""
    score: float | None = None
    """The highest confidence of any of its objects, from 0 to 1."""


Point = tuple[float, float]
"""Pixels from the left and from the top."""


@dataclass(frozen=True)
class Boundary:
    """A line of two points, or a zone of more, at which objects are counted."""

    name: str
    points: tuple[Point, ...]

    @property
    def is_line(self) -> bool:
        return len(self.points) == 2

    @property
    def directions(self) -> tuple[str, str]:
        return ("forward", "backward") if self.is_line else ("in", "out")


@dataclass(frozen=True)
class Crossing:
    """An object went over a line, or into or out of a zone."""

    name: str
    direction: Literal["forward", "backward", "in", "out"]
    time: float
    """Seconds."""


@dataclass(frozen=True)
class Track:
    """One object, for as long as it was followed. Its place is the middle of its box's lowest row."""

    id: int
    category: str
    """The class that it was most often given, where the segmenter names them."""
    start: float
    end: float
    first: int
    last: int
    """Seconds and frames, as in `Event`."""
    origin: Point
    destination: Point
    path_length: float
    """Pixels."""
    speed: float
    """The mean, in pixels a second."""
    area: int
    """The mean, in pixels."""
    score: float
    """The mean confidence, from 0 to 1."""
    crossings: tuple[Crossing, ...]
    zone_seconds: dict[str, float]
    """The time that it spent in each zone."""
    time_of_day: datetime | None = None


class Results(Footage):
    """What graphmod wrote under one video's name. It replaces and removes no other file there."""

    from_experiment: bool = False
    """Whether the masks are a sweep's."""
    masks: list[tuple[int, int]] = []
    """The runs of frames that have a mask in masks/NAME: the first, counted from 0, and one past the last."""
    files: list[str] = []
    """The files in videos/NAME."""
    events: list[Event] = []
    """Its rows of events.csv."""
    tracks: list[Track] = []
    """Its rows of tracks.csv. Version 1 stored none."""
    boundaries: list[Boundary] = []
    """The lines and zones that the tracks were counted at."""


class Stage(_Record):
    key: str
    """Fingerprint of everything that the stage's output depends on."""
    seconds: float
    """Wall time of the call that finished it."""


class Manifest(_Record):
    """The content of graphmod.json. From `datasets` to `failures` it describes the experiment, if there is one."""

    format: Literal["graphmod-workspace"] = "graphmod-workspace"
    version: int = VERSION
    datasets: list[str] = []
    settings: dict[str, Any] = {}
    """The settings that the user gave, without defaults."""
    videos: list[VideoRecord] = []
    failures: dict[str, str] = {}
    """Why each video that was left out failed."""
    stages: dict[str, Stage] = {}
    detections: dict[str, Detection] = {}
    """Every video that `detect` has finished here, by name, the latest last."""
    detecting: list[VideoRecord] = []
    """The videos that the last `detect` began and did not finish."""
    detect_failures: dict[str, str] = {}
    """Why each input that the last `detect` left out failed."""
    results: dict[str, Results] = {}
    files: dict[str, str] = {}
    """The other outputs that graphmod wrote, each with a hash that shows a user's edits. Tables have none."""
