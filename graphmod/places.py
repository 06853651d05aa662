"""Local paths and `s3://` URIs behind one interface."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from graphmod.errors import GraphmodError, import_extra

Place = str | os.PathLike[str]
Places = Place | Sequence[Place]
_S3_CLIENTS = ("botocore", "aiobotocore", "aiohttp", "s3fs")
"""The libraries behind `s3://`. Not all of their errors are OSErrors, and they need not be installed."""


def is_storage_error(error: BaseException) -> bool:
    """Whether a disk, the network or S3 failed."""
    return isinstance(error, OSError) or type(error).__module__.partition(".")[0] in _S3_CLIENTS


@contextmanager
def storage_errors(where: object, kind: type[GraphmodError] = GraphmodError) -> Iterator[None]:
    """Turn a failure of a disk, the network or S3 into one line that begins with `where`."""
    try:
        yield
    except Exception as error:
        cause = getattr(error, "cause", error)  # Ray wraps what a worker raised.
        if isinstance(cause, IndexError) and cause.__context__:  # s3fs trips over a timeout that has no errno.
            cause = cause.__context__
        if not is_storage_error(cause):
            raise
        text = getattr(cause, "strerror", None) or " ".join(str(cause).split()) or type(cause).__name__
        file = str(getattr(cause, "filename", None) or "")
        raise kind(f"{where}: {text}" if file in str(where) else f"{where}: {text} ({file})") from error


def place(given: Place, changing: bool = False) -> Path:
    """A path, or an object with the same methods. Listings of a `changing` place are never cached."""
    if not str(given).lower().startswith("s3://"):
        if changing and {"runtime_resources", "working_dir_files"} <= set(Path(given).absolute().parts):
            raise GraphmodError(f"{given}: would be lost with the Ray job's own folder; use s3:// or an absolute path")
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
        # `is_dir` raises on a link that loops, and `isdir` does not.
        return [(e.name, os.path.isdir(e) if e.is_symlink() else e.is_dir()) for e in listing]  # noqa: PTH112


def files_under(folder: Path) -> list[str]:
    """The files in a folder and below it, as paths relative to it. A missing folder has none."""
    if is_remote(folder):
        remote: Any = folder
        prefix = remote.path.rstrip("/") + "/"
        return [key.removeprefix(prefix) for key in remote.fs.find(prefix) if not key.endswith("/")]
    found: list[str] = []
    for parent, _, names in os.walk(folder):
        prefix = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
        found += (prefix + name for name in names)
    return found


def signature(path: Path) -> list[object]:
    """What changes whenever a file's content does."""
    if is_remote(path):
        remote: Any = path
        info = remote.fs.info(remote.path)
        return [str(path), info["size"], info["ETag"]]
    status = path.stat()
    return [str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
