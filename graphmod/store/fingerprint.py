"""Short keys that change whenever anything that a result depends on does."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from graphmod.errors import InputError, reading
from graphmod.places import is_remote, signature, storage_errors

RECIPE = 2
"""Raise this when a change to the code makes older results wrong, so that none is reused."""


def fingerprint(*parts: object) -> str:
    """A key for JSON-like values, settings and files. A file counts by its path, size and times."""
    text = json.dumps([RECIPE, parts], default=_describe, sort_keys=True)
    return digest(text.encode())


def _describe(part: Any) -> object:
    if isinstance(part, BaseModel):
        return part.model_dump()
    if isinstance(part, np.ndarray):
        return hashlib.blake2b(part.tobytes()).hexdigest(), part.shape
    if not (isinstance(part, Path) or is_remote(part)):
        return repr(part)
    with storage_errors(f"{part}: cannot read the file", InputError):
        return signature(part)


def digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8).hexdigest()


def file_hash(path: Path) -> str:
    """A hash of all of a small file, such as a network's weights."""
    with reading(path, "the file"):
        return digest(path.read_bytes())
