"""Match the names that users type, or that their folders have, to videos."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from graphmod.errors import InputError


def _parts(name: str) -> list[str]:
    return re.split(r"\s*[/\\]\s*", name.strip().strip("/\\").casefold())


def stem(name: str) -> str:
    """A video's name without folders or letter case."""
    return _parts(name)[-1]


def best_matches(name: str, videos: Iterable[str]) -> list[str]:
    """The videos that a name can mean, in any letter case, with leading folders added or left out."""
    wanted, known = _parts(name), {video: _parts(video) for video in videos}
    exact = [video for video, parts in known.items() if parts == wanted]
    return exact or [video for video, parts in known.items() if parts[-len(wanted) :] == wanted[-len(parts) :]]


def folder_of(root: Path, video: str, videos: Sequence[str]) -> Path:
    """A video's folder under `root`: by its name, by its last part if that is unique, or `root` if it is alone."""
    unique = sum(stem(other) == stem(video) for other in videos) == 1
    places = [root / video, *[root / Path(video).name] * unique, *[root] * (len(videos) == 1)]
    for place in places:
        if place.is_dir():
            return place
    raise InputError(f"{places[0]}: no such folder, so there is nothing for {video}")
