"""Local paths and `s3://` URIs behind one interface."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from graphmod.errors import import_extra

Place = str | os.PathLike[str]
Places = Place | Sequence[Place]


def place(given: Place, changing: bool = False) -> Path:
    """A path, or an object with the same methods. Listings of a `changing` place are never cached."""
    if not str(given).lower().startswith("s3://"):
        return Path(given)
    import_extra("s3fs", "s3")
    path = import_extra("upath", "s3").UPath(str(given), use_listings_cache=not changing, default_block_size=1 << 23)
    path.fs.invalidate_cache()
    return cast(Path, path)


def places(given: Any) -> list[Path]:
    """One place or several."""
    return [place(one) for one in (given if isinstance(given, list | tuple) else [given])]


def is_remote(path: object) -> bool:
    return not isinstance(path, Path) and hasattr(path, "fs")


def absolute(path: Path) -> Path:
    """Without `..`, but with links left as they are: a link keeps the name that the user gave it."""
    return path if is_remote(path) else Path(os.path.abspath(path))  # noqa: PTH100


def children(folder: Path) -> list[tuple[str, bool]]:
    """Each entry's name and whether it is a folder, from one listing."""
    if is_remote(folder):
        remote: Any = folder
        listed = (
            entry
            for entry in remote.fs.ls(remote.path, detail=True)
            if entry["name"].strip("/") != remote.path.strip("/")
        )
        return [(entry["name"].rpartition("/")[2], entry["type"] == "directory") for entry in listed]
    with os.scandir(folder) as listing:
        return [(entry.name, entry.is_dir()) for entry in listing]


def signature(path: Path) -> list[object]:
    """What changes whenever a file's content does."""
    if is_remote(path):
        remote: Any = path
        info = remote.fs.info(remote.path)
        return [str(path), info["size"], info["ETag"]]
    status = path.stat()
    return [str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
