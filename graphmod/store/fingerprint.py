"""Short keys that change whenever anything that a result depends on does."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from graphmod.errors import reading
from graphmod.places import is_remote, signature

RECIPE = 1
"""Raise this when a code or weights change makes older results wrong, so that none is reused."""


def fingerprint(*parts: object) -> str:
    """A key for JSON-like values, settings and files. A file counts by its path, size and times."""
    text = json.dumps([RECIPE, parts], default=_describe, sort_keys=True)
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def _describe(part: Any) -> object:
    if isinstance(part, BaseModel):
        return part.model_dump()
    if isinstance(part, np.ndarray):
        return hashlib.blake2b(part.tobytes()).hexdigest(), part.shape
    if not (isinstance(part, Path) or is_remote(part)):
        return repr(part)
    with reading(part, "the file"):
        return signature(part)


def content_hash(source: Any) -> str:
    """A hash of a file's first mebibyte, or of an array or value. Answers depend on it, so it must never change."""
    if isinstance(source, Path) or is_remote(source):
        with reading(source, "the file"), source.open("rb") as file:
            data = file.read(1 << 20)
    else:
        data = np.asarray(source).tobytes()
    return hashlib.blake2b(data, digest_size=8).hexdigest()
