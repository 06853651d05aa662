"""What one folder holds, sorted by the part that each entry can play in a dataset."""

import logging
import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from graphmod.places import is_remote
from graphmod.store.workspace import WORKSPACE_ENTRIES, WORKSPACE_MARKER
from graphmod.video.files import VIDEO_SUFFIXES
from graphmod.video.images import IMAGE_SUFFIXES, entries, file_number

FRAME_FOLDERS = ("input", "in")
TRUTH_FOLDERS = ("groundtruth", "ground_truth", "gt")
_REGION_FILES = {"roi.bmp", "roi.jpg", "temporalroi.txt"}
_SYSTEM_FILES = {"thumbs.db", "desktop.ini"}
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
    """Truth and regions of interest, by their names in lower case."""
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
            if entry.name in own or name in _SYSTEM_FILES or name == "gt_matlab":
                continue
            if name in (TRUTH_FOLDERS if entry.is_folder else _REGION_FILES):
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
        return listing

    @property
    def is_sequence(self) -> bool:
        """Whether its images are a video. A lone picture is a thumbnail or a stray."""
        return len(self.frames) > 1

    @property
    def has_truth(self) -> bool:
        return any(name in self.parts for name in TRUTH_FOLDERS)

    def take_folder(self, names: Collection[str]) -> Path | None:
        """Remove and return the first folder that has one of these names, in any letter case."""
        found = next((folder for folder in self.folders if folder.name.lower() in names), None)
        self.folders = [folder for folder in self.folders if folder is not found]
        return found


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
