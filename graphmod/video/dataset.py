"""Find the videos under a folder, whatever its layout."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from graphmod.errors import InputError, reading
from graphmod.places import absolute
from graphmod.video.files import FileFrames
from graphmod.video.frames import Frames, ImageFrames, Timeline
from graphmod.video.images import IMAGE_SUFFIXES, entries
from graphmod.video.listing import FRAME_FOLDERS, TRUTH_FOLDERS, Listing, log_passed_over
from graphmod.video.names import distinct_names, storable
from graphmod.video.truth import ImageTruth, MatTruth, Truth


@dataclass(frozen=True)
class Video:
    """A source of frames under its name in a dataset, with its truth and region of interest if it has them."""

    name: str
    category: str
    frames: Frames
    truth: Truth | None = None
    roi: Path | None = None
    ucsd: bool = False
    """Whether it belongs to the UCSD dataset, which the `ucsd` protocol tests on."""
    path: Path | None = None
    """Its file or folder. Arrays and generated scenes have none."""

    def read_truth(self, timeline: Timeline, indices: Sequence[int]) -> Iterator[np.ndarray | None]:
        """The truth of the frames at `indices`, None where there is none or the frame is damaged."""
        if self.truth is None:
            return iter([None] * len(indices))
        masks = self.truth.read([self.frames.number(index) for index in indices], timeline.size)
        return (None if timeline.damaged[index] else mask for index, mask in zip(indices, masks, strict=True))


def find_videos(datasets: Iterable[Path], failures: dict[str, str] | None = None, truth: bool = True) -> list[Video]:
    """Every video in these folders and files, once, sorted by its name, which no other has.

    An entry that cannot be used is an error. If `failures` is given, it is noted there under its path instead, and
    files that are no footage are named in the log. Without `truth`, no truth or ROI file is looked at.
    """
    found: dict[Path, Video] = {}
    for dataset in datasets:
        search = _Search(absolute(dataset), truth, failures)
        with search.noting_failure(dataset):
            search.run(dataset)
        found = search.videos | found
    names = distinct_names({path: video.name for path, video in found.items()})
    videos = (replace(video, name=names[path], path=path) for path, video in found.items())
    return sorted(videos, key=lambda video: video.name)


@dataclass
class _Search:
    """A walk through one dataset, in which every entry is taken, noted as a failure or named as passed over."""

    root: Path
    truth: bool
    failures: dict[str, str] | None
    videos: dict[Path, Video] = field(default_factory=dict)
    failed: bool = False

    @contextmanager
    def noting_failure(self, entry: Path) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if self.failures is None:
                raise
            self.failures[str(entry)], self.failed = str(error), True

    def run(self, typed: Path) -> None:
        with reading(typed, "the dataset", Exception):  # S3's client has errors of its own.
            present, is_folder = self.root.exists(), self.root.is_dir()
        if not present:
            raise InputError(f"{typed}: no such folder or file")
        if not is_folder:
            self.videos[self.root] = _file_video(self.root, self.root)
            return
        if self.root.name.lower() in FRAME_FOLDERS and (listing := Listing.of(self.root)).is_sequence:
            self.root = self.root.parent
            self._take_frames(Listing.of(self.root), listing)
            self.root = listing.folder
            self._take_rest(listing, ())
        else:
            self._walk(self.root, ())
        if not self.videos and not self.failed:
            raise InputError(f"{typed}: holds no video files and no folders of numbered images")

    def _walk(self, folder: Path, above: tuple[Path, ...]) -> None:
        """`above` holds the folders that lead here, so that a link to one of them is not followed for ever."""
        listing = Listing.of(folder)
        if folder.resolve() in above:
            return
        above = (*above, folder.resolve())
        inner = listing.take_folder(FRAME_FOLDERS)
        if inner and (inside := Listing.of(inner)).frames and (inside.is_sequence or listing.has_truth):
            self._take_frames(listing, inside)
            self._take_rest(inside, above)
            if listing.has_truth:  # Other folders in a dataset's video hold results or previews.
                listing.others += listing.folders
                listing.folders = []
        elif inner:
            listing.folders.append(inner)
        alone = folder == self.root and not (listing.files or listing.folders or self.videos)
        if folder not in self.videos and listing.frames and (listing.is_sequence or alone):
            self._take_frames(listing, listing)
        self._take_rest(listing, above)

    def _take_frames(self, listing: Listing, inside: Listing) -> None:
        frames, inside.frames = ImageFrames(inside.folder, tuple(path.name for path in inside.frames)), []
        listing.has_frames = True
        with self.noting_failure(listing.folder):
            parts = listing.parts if self.truth else None
            self.videos[listing.folder] = _folder_video(listing.folder, self.root, frames, parts)

    def _take_rest(self, listing: Listing, above: tuple[Path, ...]) -> None:
        labelled = len(listing.files) == 1 and listing.has_truth and not listing.has_frames
        for path in listing.files:
            with self.noting_failure(path):
                video = _file_video(path, self.root)
                parts = listing.parts if self.truth else {}
                self.videos[path] = _beside_truth(video, path, self.root, parts) if labelled else video
        for path in listing.broken:
            with self.noting_failure(path):
                raise InputError(f"{path}: is a link that leads nowhere, or no ordinary file")
        for folder in listing.folders:
            with self.noting_failure(folder):
                self._walk(folder, above)
        if self.failures is not None:
            unused = [] if labelled or listing.has_frames else list(listing.parts.values())
            log_passed_over(listing.folder, [*listing.frames, *listing.others, *unused])


def _identify(path: Path, root: Path) -> tuple[str, str]:
    """A video's name and category: its path under the dataset, and that path's first folder or the dataset."""
    parts, above = ((path.name,), path.parent) if path == root else (path.relative_to(root).parts, root)
    return storable("/".join(parts)), storable(parts[0] if len(parts) > 1 else above.name)


def _file_video(path: Path, root: Path) -> Video:
    if path.suffix.lower() in IMAGE_SUFFIXES:
        raise InputError(f"{path}: is a single image; give the folder of frames")
    name, category = _identify(path, root)
    return Video(name.removesuffix(path.suffix), category, FileFrames(path))


def _beside_truth(video: Video, path: Path, root: Path, children: dict[str, Path]) -> Video:
    """A folder's only video file, with the masks beside it. `NAME/video.mp4` is named after its folder."""
    name, category = _identify(path.parent, root) if path.stem.lower() == "video" else (video.name, video.category)
    return Video(name, category, video.frames, _masks_among(children), children.get("roi.bmp"))


def _masks_among(children: dict[str, Path]) -> ImageTruth | None:
    masks = next((children[name] for name in TRUTH_FOLDERS if name in children), None)
    return ImageTruth.find(masks, children.get("roi.bmp"), children.get("temporalroi.txt")) if masks else None


def _folder_video(folder: Path, root: Path, frames: ImageFrames, children: dict[str, Path] | None) -> Video:
    """A folder of images, with the truth among the folder's `children`, or with none if they are None."""
    name, category = _identify(folder, root)
    if children is None:
        return Video(name, category, frames)
    if folder.parent.name.lower() == "jpegs":
        mats = _child(folder.parent.parent, "gt_matlab")
        mat = mats and _child(mats, f"{folder.name.lower()}_gt.mat")
        if mats:
            return Video(name, "ucsd", frames, MatTruth(mat) if mat else None, ucsd=True)
    truth, roi = _masks_among(children), children.get("roi.bmp")
    if truth and truth.names.keys().isdisjoint(map(frames.number, range(len(frames.names)))):
        raise InputError(f"{truth.folder}: no mask has the number of a frame in {frames.folder}")
    if folder.parent.name == f"{folder.name}_":  # FgSegNet's repacking of UCSD.
        return Video(name, "ucsd", frames, truth, roi, ucsd=True)
    return Video(name, category, frames, truth, roi)


def _child(folder: Path, name: str) -> Path | None:
    return next((folder / entry.name for entry in entries(folder) if entry.name.lower() == name), None)
