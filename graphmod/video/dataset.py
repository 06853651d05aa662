"""Find the videos under a folder, whatever its layout."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from graphmod.errors import InputError, reading
from graphmod.places import absolute, is_remote
from graphmod.video.folders import ImageFrames
from graphmod.video.layouts import file_video, folder_video
from graphmod.video.listing import FRAME_FOLDERS, Listing, log_passed_over
from graphmod.video.names import distinct_names
from graphmod.video.video import Video

_ADDRESS = re.compile(r"([a-zA-Z][a-zA-Z0-9+]+):/+")


def is_address(path: Path) -> bool:
    """Whether a user has typed a URL such as `https://...` or `rtsp://...` in place of a path."""
    return not is_remote(path) and bool(_ADDRESS.match(str(path)))


def _shown(path: Path) -> str:
    """Of an address, only the scheme. Any of the rest may be a password or a token."""
    return f"{str(path).partition(':')[0]}://..." if is_address(path) else str(path)


def find_videos(datasets: Iterable[Path], failures: dict[str, str] | None = None, truth: bool = True) -> list[Video]:
    """Every video in these folders and files, once, sorted by its name, which no other has.

    An entry that cannot be used is an error. If `failures` is given, it is noted there under its path instead, and
    broken links and files that are no footage are named too. Without `truth`, no truth or ROI file is looked at.
    """
    found: dict[Path, Video] = {}
    for dataset in datasets:
        search = _Search(absolute(dataset), truth, failures)
        shown = _shown(dataset)
        with search.noting_failure(shown):
            search.run(shown)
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
    def noting_failure(self, entry: Path | str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if self.failures is None:
                raise
            self.failures[str(entry)], self.failed = str(error), True

    def run(self, typed: str) -> None:
        if _ADDRESS.match(typed) and not is_remote(self.root):
            raise InputError(
                f"{typed}: is a web address; only `graphmod detect` and `graphmod.watch` read RTSP and HTTP"
            )
        with reading(typed, "the dataset", Exception):  # S3's client has errors of its own.
            present, is_folder = self.root.exists(), self.root.is_dir()
        if not present:
            if re.search(r"[*?]|%\d*d", typed):
                raise InputError(f"{typed}: is a pattern, and no file was found for it; give the files or their folder")
            raise InputError(f"{typed}: no such folder or file")
        if not is_folder:
            beside = Listing.of(self.root.parent) if self.truth else None
            self.videos[self.root] = file_video(self.root, self.root, beside, self.truth)
            return
        if self.root.name.lower() in FRAME_FOLDERS and (listing := Listing.of(self.root)).is_sequence:
            self.root, parent = self.root.parent, Listing.of(self.root.parent)
            self._take_frames(parent, listing, parent.truth)
            self.root = listing.folder
            self._take_rest(listing, ())
        else:
            self._walk(self.root, ())
        if not self.videos and not self.failed:
            raise InputError(f"{typed}: holds no video files and no folders of numbered images")

    def _walk(self, folder: Path, above: tuple[Path, ...], masks: Path | None = None) -> None:
        """`above` holds the folders that lead here, so that a link to one of them is not followed for ever."""
        listing = Listing.of(folder)
        if folder.resolve() in above:
            return
        above = (*above, folder.resolve())
        inner = listing.frame_folder
        if inner and (inside := Listing.of(inner)).frames and (inside.is_sequence or listing.truth):
            listing.folders.remove(inner)
            self._take_frames(listing, inside, listing.truth or masks)
            self._take_rest(inside, above)
            if listing.truth:  # Other folders in a dataset's video hold results or previews.
                listing.others += listing.folders
                listing.folders = []
        elif listing.is_sequence or (listing.frames and folder == self.root and not (listing.files or listing.folders)):
            self._take_frames(listing, listing, listing.truth or masks)
        self._take_rest(listing, above)

    def _take_frames(self, listing: Listing, inside: Listing, masks: Path | None) -> None:
        frames, inside.frames = ImageFrames(inside.folder, tuple(path.name for path in inside.frames)), []
        listing.has_frames = True
        with self.noting_failure(listing.folder):
            self.videos[listing.folder] = folder_video(listing, frames, self.root, masks, self.truth)

    def _take_rest(self, listing: Listing, above: tuple[Path, ...]) -> None:
        for path in listing.files:
            with self.noting_failure(path):
                self.videos[path] = file_video(path, self.root, listing, self.truth)
        for path in listing.broken:
            if self.failures is not None:
                with self.noting_failure(path):
                    raise InputError(f"{path}: is a link that leads nowhere, or no ordinary file")
        for folder in listing.folders:
            with self.noting_failure(folder):
                self._walk(folder, above, listing.masks_of(folder))
        if self.failures is not None:
            is_used = listing.has_frames or any(map(listing.masks_of, [*listing.files, *listing.folders]))
            unused = [] if is_used else [*filter(None, [listing.truth]), *listing.parts.values()]
            log_passed_over(listing.folder, [*listing.frames, *listing.others, *unused])
