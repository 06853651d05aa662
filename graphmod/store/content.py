"""Hashes by which footage is known again after it has been renamed, moved or copied.

Users' answers are stored under these, so neither may ever change.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from graphmod.errors import InputError
from graphmod.places import is_remote, storage_errors
from graphmod.store.fingerprint import digest

_SAMPLES = 64
"""Places at which a file is read, and images that are read of a folder."""
_SAMPLE_BYTES = 1 << 16


def content_hash(sources: Sequence[Any]) -> str:
    """A hash of a video's length and of samples throughout. `sources` are its file, its images or its arrays."""
    hasher = hashlib.blake2b(str(len(sources)).encode(), digest_size=8)
    for at in _spread(len(sources) - 1, min(_SAMPLES, len(sources))):
        source = sources[at]
        hasher.update(_samples(source) if _is_file(source) else np.asarray(source).tobytes())
    return hasher.hexdigest()


def opening_hash(sources: Sequence[Any]) -> str:
    """A hash of the first mebibyte, image or array alone, by which version 1 of the formats knew a video."""
    if not _is_file(first := sources[0]):
        return digest(np.asarray(first).tobytes())
    with storage_errors(f"{first}: cannot read the file", InputError), first.open("rb") as file:
        return digest(file.read(1 << 20))


def _is_file(source: object) -> bool:
    return isinstance(source, Path) or is_remote(source)


def _spread(last: int, count: int) -> list[int]:
    """`count` evenly spaced numbers from 0 to `last`."""
    return [last * step // max(1, count - 1) for step in range(count)]


def _samples(path: Any) -> bytes:
    """A file's length and evenly spaced blocks of it. A file of up to 4 MiB is read whole."""
    options = {"cache_type": "none"} if is_remote(path) else {}  # S3 would read far ahead of each block.
    with storage_errors(f"{path}: cannot read the file", InputError), path.open("rb", **options) as file:
        size = file.seek(0, 2)
        count, length = (_SAMPLES, _SAMPLE_BYTES) if size > _SAMPLES * _SAMPLE_BYTES else (1, size)
        blocks = [str(size).encode()]
        for start in _spread(size - length, count):
            file.seek(start)
            blocks.append(file.read(length))
    return b"".join(blocks)
