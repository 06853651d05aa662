"""Find the videos under a folder, whatever its layout."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from graphmod.errors import GraphmodError, InputError, reading
from graphmod.places import absolute
from graphmod.store.workspace import WORKSPACE_ENTRIES, WORKSPACE_MARKER
from graphmod.video.files import VIDEO_SUFFIXES, FileFrames
from graphmod.video.frames import Frames, ImageFrames, Timeline
from graphmod.video.images import IMAGE_SUFFIXES, entries, file_number, list_images
from graphmod.video.truth import ImageTruth, MatTruth, Truth

FRAME_FOLDERS = ("input", "in")
TRUTH_FOLDERS = ("groundtruth", "ground_truth", "gt")


@dataclass(frozen=True)
class Video:
    name: str
    category: str
    frames: Frames
    truth: Truth | None = None
    roi: Path | None = None
    ucsd: bool = False
    """Whether it belongs to the UCSD dataset, which the `ucsd` protocol tests on."""

    def read_truth(self, timeline: Timeline, indices: Sequence[int]) -> Iterator[np.ndarray | None]:
        """The truth of the frames at `indices`, None where there is none."""
        if self.truth is None:
            return iter([None] * len(indices))
        return self.truth.read([self.frames.number(index) for index in indices], timeline.size)


def find_videos(datasets: Iterable[Path], failures: dict[str, str] | None = None, truth: bool = True) -> list[Video]:
    """Every video in these folders and files, sorted by name.

    A dataset that gives none is an error, or is noted in `failures` if that is given. Without `truth`, no truth or
    ROI file is looked at.
    """
    found: dict[str, tuple[Video, Path]] = {}
    for dataset in datasets:
        try:
            videos = _videos_in(dataset, truth)
        except InputError as error:
            if failures is None:
                raise
            failures[str(dataset)], videos = str(error), []
        for video, path in videos:
            key = video.name.casefold()  # Masks of both would share a folder on Windows and macOS.
            if key in found:
                raise GraphmodError(f"{path}: has the same name, {video.name!r}, as {found[key][1]}; rename one")
            found[key] = video, path
    return sorted((video for video, _ in found.values()), key=lambda video: video.name)


def _videos_in(dataset: Path, truth: bool) -> list[tuple[Video, Path]]:
    with reading(dataset, "the dataset", Exception):  # S3's client has errors of its own.
        present = dataset.exists()
    if not present:
        raise InputError(f"{dataset}: no such folder or file")
    root = absolute(dataset)
    if root.name.lower() in FRAME_FOLDERS and root.is_dir() and _frames(root):
        root = root.parent
    videos = list(_walk(root, root, (), truth) if root.is_dir() else [(_file_video(root, root), root)])
    if not videos:
        raise InputError(f"{dataset}: holds no video files and no folders of numbered images")
    return videos


def _walk(folder: Path, root: Path, above: tuple[Path, ...], truth: bool) -> Iterator[tuple[Video, Path]]:
    listing = entries(folder)
    children = {entry.name.lower(): folder / entry.name for entry in listing if entry.name.lower() in _SPECIAL}
    if folder.resolve() in above:
        return
    if WORKSPACE_MARKER in children:
        listing = [entry for entry in listing if entry.name not in WORKSPACE_ENTRIES]
    inner = next((children[name] for name in FRAME_FOLDERS if name in children and children[name].is_dir()), None)
    frames = _frames(inner) if inner else None
    if frames:
        yield _folder_video(folder, root, frames, children if truth else None), folder
        return
    below: list[tuple[Video, Path]] = []
    files = [folder / entry.name for entry in listing if not entry.is_folder]
    files = [path for path in files if path.suffix.lower() in VIDEO_SUFFIXES]
    labelled = len(files) == 1 and any(name in children for name in TRUTH_FOLDERS) and not _frames(folder)
    for entry in listing:
        if entry.is_folder:
            if entry.name.lower() not in TRUTH_FOLDERS:
                below += _walk(folder / entry.name, root, (*above, folder.resolve()), truth)
        elif (path := folder / entry.name) in files:
            video = _file_video(path, root)
            below.append((_beside_truth(video, path, root, children if truth else {}) if labelled else video, path))
    frames = _frames(folder)
    # A lone picture is a thumbnail or a stray, unless the user pointed at it and there is nothing else.
    if frames and (len(frames.names) > 1 or (folder == root and not below)):
        yield _folder_video(folder, root, frames, children if truth else None), folder
    yield from below


_SPECIAL = {WORKSPACE_MARKER, *FRAME_FOLDERS, *TRUTH_FOLDERS, "roi.bmp", "temporalroi.txt"}


def _frames(folder: Path) -> ImageFrames | None:
    """The numbered images of a folder. Others, such as `ROI.jpg` or `background.png`, are not frames."""
    names = tuple(path.name for path in list_images(folder) if file_number(path) is not None)
    return ImageFrames(folder, names) if names else None


def _identify(path: Path, root: Path) -> tuple[str, str]:
    """A video's name and category: its path under the dataset, and that path's first folder or the dataset."""
    parts, above = ((path.name,), path.parent) if path == root else (path.relative_to(root).parts, root)
    return _storable("/".join(parts)), _storable(parts[0] if len(parts) > 1 else above.name)


def _storable(name: str) -> str:
    """Archives from other systems hold file names that are not UTF-8, which tables and pages must be."""
    return os.fsencode(name).decode(errors="replace")


def _file_video(path: Path, root: Path) -> Video:
    if path.suffix.lower() in IMAGE_SUFFIXES:
        raise InputError(f"{path}: is a single image; give the folder of frames")
    name, category = _identify(path, root)
    return Video(name.removesuffix(path.suffix), category, FileFrames(path))


def _beside_truth(video: Video, path: Path, root: Path, children: dict[str, Path]) -> Video:
    """A folder's only video file, with the masks beside it. `NAME/video.mp4` is named after its folder."""
    name, category = _identify(path.parent, root) if path.stem.lower() == "video" else (video.name, video.category)
    roi = children.get("roi.bmp")
    masks = next((children[name] for name in TRUTH_FOLDERS if name in children), None)
    truth = ImageTruth.find(masks, roi, children.get("temporalroi.txt")) if masks else None
    return Video(name, category, video.frames, truth, roi)


def _folder_video(folder: Path, root: Path, frames: ImageFrames, children: dict[str, Path] | None) -> Video:
    name, category = _identify(folder, root)
    if children is None:
        return Video(name, category, frames)
    if folder.parent.name.lower() == "jpegs":
        mats = _child(folder.parent.parent, "gt_matlab")
        mat = mats and _child(mats, f"{folder.name.lower()}_gt.mat")
        if mats:
            return Video(name, "ucsd", frames, MatTruth(mat) if mat else None, ucsd=True)
    roi = children.get("roi.bmp")
    masks = next((children[name] for name in TRUTH_FOLDERS if name in children), None)
    truth = ImageTruth.find(masks, roi, children.get("temporalroi.txt")) if masks else None
    if truth and truth.names.keys().isdisjoint(map(frames.number, range(len(frames.names)))):
        raise GraphmodError(f"{masks}: no mask has the number of a frame in {frames.folder}")
    if folder.parent.name == f"{folder.name}_":  # FgSegNet's repacking of UCSD.
        return Video(name, "ucsd", frames, truth, roi, ucsd=True)
    return Video(name, category, frames, truth, roi)


def _child(folder: Path, name: str) -> Path | None:
    return next((folder / entry.name for entry in entries(folder) if entry.name.lower() == name), None)
