"""Videos' names: keeping them distinct, and matching the ones that users type or that their folders have."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count, islice
from pathlib import Path

from graphmod.errors import InputError


def storable(name: str) -> str:
    """Archives from other systems hold file names that are not UTF-8, which tables and pages must be."""
    return os.fsencode(name).decode(errors="replace")


def candidates(name: str, path: Path) -> Iterator[str]:
    """Ever longer names for the video at `path`: `clip`, `clip.mp4`, `cam1/clip`, `cam1/clip.mp4` and so on.

    After the whole path come `clip (2)`, `clip (3)`, without end.
    """
    suffix = storable(path.suffix) if name.rpartition("/")[2] == storable(path.stem) else ""
    folders = [storable(parent.name) for parent in path.parents if parent.name][name.count("/") :]
    for depth in range(len(folders) + 1):
        longer = "/".join([*reversed(folders[:depth]), name])
        yield from (longer, longer + suffix)
    yield from (f"{name} ({number})" for number in count(2))


def distinct_names(names: Mapping[Path, str]) -> dict[Path, str]:
    """Lengthen the names that several videos share, until each has its own, whatever order they were given in.

    Letter case does not tell names apart, since their masks would share a folder on Windows and macOS.
    """
    namesakes = defaultdict(list)
    for path in sorted(names, key=str):
        namesakes[names[path].casefold()].append(path)
    distinct, taken = dict(names), set(namesakes)
    for paths in (paths for paths in namesakes.values() if len(paths) > 1):
        steps = zip(*(candidates(names[path], path) for path in paths), strict=True)
        for step in islice(steps, 2 * max(len(path.parts) for path in paths)):
            if len({name.casefold() for name in step}) == len(paths):
                distinct.update(zip(paths, step, strict=True))
                break
        taken.remove(names[paths[0]].casefold())
        for path in paths:  # A longer name may be another video's, and paths may differ in letter case alone.
            distinct[path] = next(name for name in candidates(distinct[path], path) if name.casefold() not in taken)
            taken.add(distinct[path].casefold())
    return distinct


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
