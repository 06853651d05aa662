"""What one folder holds, sorted by the part that each entry can play in a dataset."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from graphmod.errors import reading
from graphmod.places import is_remote
from graphmod.store.workspace import WORKSPACE_ENTRIES, WORKSPACE_MARKER
from graphmod.video.files import VIDEO_SUFFIXES
from graphmod.video.images import IMAGE_SUFFIXES, entries, file_number

FRAME_FOLDERS = ("input", "in")
_FRAME_FOLDERS_BESIDE_TRUTH = (*FRAME_FOLDERS, "frames", "images", "img", "imgs", "img1")
_TRUTH_FOLDERS = ("groundtruth", "ground_truth", "ground-truth", "gt")
_TRUTH_FOLDERS_BESIDE_FOOTAGE = (*_TRUTH_FOLDERS, "masks", "mask", "annotations", "labels", "truth")
_DAVIS_FOLDERS = ("annotations", "imagesets", "scribbles")
_REGION_FILES = {"roi.bmp", "roi.jpg", "temporalroi.txt"}
_NEVER_NAMED = re.compile(r"thumbs\.db|desktop\.ini|gt_matlab|.*\.bmf")
"""The system's own files, UCSD's truth and FBMS's lists of frames."""
_MOST_NAMED = 10
"""More files than this of one kind in one folder are counted, not named one by one."""


@dataclass
class Listing:
    folder: Path
    files: list[Path] = field(default_factory=list)
    """Video files."""
    frames: list[Path] = field(default_factory=list)
    """Numbered images, without the thumbnails that are named after a video file."""
    folders: list[Path] = field(default_factory=list)
    parts: dict[str, Path] = field(default_factory=dict)
    """The files of regions of interest, by their names in lower case."""
    truth: Path | None = None
    """A folder such as `groundtruth`."""
    masks: dict[str, Path] = field(default_factory=dict)
    """Folders of one video's masks, such as `clip_gt`, by that video's name."""
    broken: list[Path] = field(default_factory=list)
    """Links that lead nowhere, pipes and devices."""
    others: list[Path] = field(default_factory=list)
    has_frames: bool = False
    """Whether a sequence of images has been taken as this folder's video."""

    @classmethod
    def of(cls, folder: Path) -> "Listing":
        """Hidden files, the system's own and those that graphmod wrote are left out."""
        listing, listed = cls(folder), entries(folder)
        own = (WORKSPACE_MARKER, *WORKSPACE_ENTRIES) if any(e.name == WORKSPACE_MARKER for e in listed) else ()
        video_stems = {Path(e.name).stem for e in listed if Path(e.name).suffix.lower() in VIDEO_SUFFIXES}
        for entry in listed:
            path, name = folder / entry.name, entry.name.lower()
            if entry.name in own or _NEVER_NAMED.fullmatch(name):
                continue
            if name in _REGION_FILES:
                listing.parts[name] = path
            elif entry.is_folder:
                listing.folders.append(path)
            elif not is_remote(path) and not os.path.isfile(path):  # noqa: PTH113 (never raises)
                listing.broken.append(path)
            elif path.suffix.lower() in VIDEO_SUFFIXES:
                listing.files.append(path)
            elif path.suffix.lower() in IMAGE_SUFFIXES and file_number(path) is not None:
                (listing.others if path.stem in video_stems else listing.frames).append(path)
            else:
                listing.others.append(path)
        listing._set_truth_apart()
        return listing

    def _set_truth_apart(self) -> None:
        """Take out of `folders` those that hold masks, which would else be taken for videos."""
        folders = {folder.name.lower(): folder for folder in self.folders}
        apart = {name for name in folders if name.startswith(_DAVIS_FOLDERS) and "jpegimages" in folders}
        if self.folder.name.lower() == "jpegimages" and "480p" in folders:  # The others are the same videos, larger.
            apart = folders.keys() - {"480p"}
            self.others += [folders[name] for name in sorted(apart)]
        has_footage = self.files or self.is_sequence or folders.keys() & _FRAME_FOLDERS_BESIDE_TRUTH
        words = _TRUTH_FOLDERS_BESIDE_FOOTAGE if has_footage else _TRUTH_FOLDERS
        named = (word for word in words if word in folders and word not in apart)
        self.truth = next((folders[w] for w in named if w in _TRUTH_FOLDERS or not _holds_videos(folders[w])), None)
        for video in {path.stem.lower() for path in self.files} | folders.keys():
            for name in folders.keys() & {f"{video}{link}{word}" for link in "_-" for word in words}:
                self.masks[video] = folders[name]
        taken = {self.truth, *self.masks.values(), *(folders[name] for name in apart)}
        self.folders = [folder for folder in self.folders if folder not in taken]

    @property
    def is_sequence(self) -> bool:
        """Whether its images are a video. A lone picture is a thumbnail or a stray."""
        return len(self.frames) > 1

    @property
    def frame_folder(self) -> Path | None:
        """The folder that holds this one's frames, such as `input`."""
        names = _FRAME_FOLDERS_BESIDE_TRUTH if self.truth else FRAME_FOLDERS
        return next((folder for name in names for folder in self.folders if folder.name.lower() == name), None)

    def masks_of(self, video: Path) -> Path | None:
        """The folder of masks that belongs to one of the `files` or `folders`."""
        name = video.stem if video.suffix.lower() in VIDEO_SUFFIXES else video.name
        if name.lower() in self.masks or not self.truth:
            return self.masks.get(name.lower())
        with reading(self.truth, "the truth"):
            if (self.truth / name).is_dir():
                return self.truth / name
        return self.truth if self.files == [video] and not (self.has_frames or self.is_sequence) else None


def _holds_videos(folder: Path) -> bool:
    return any(Path(entry.name).suffix.lower() in VIDEO_SUFFIXES for entry in entries(folder))


def log_passed_over(folder: Path, paths: Sequence[Path]) -> None:
    """Name, in one line, the entries of a folder that are not read as footage."""
    by_suffix = defaultdict(list)
    for path in paths:
        by_suffix[path.suffix.lower()].append(path.name)
    kinds = (
        ", ".join(names) if len(names) <= _MOST_NAMED else f"{len(names):,} files from {names[0]} to {names[-1]}"
        for names in by_suffix.values()
    )
    if paths:
        logging.getLogger("graphmod").warning("%s: passed over, as no footage: %s", folder, ", ".join(kinds))
