"""Short keys that change whenever anything that a result depends on does."""

import hashlib
import json
from pathlib import Path

from pydantic import BaseModel

from graphmod.errors import reading

RECIPE = 1
"""Raise this when a code or weights change alters what any stage computes, so that no older result is reused."""


def fingerprint(*parts: object) -> str:
    """A key for JSON-like values, settings and files. A file counts by its path, size and times."""
    text = json.dumps([RECIPE, parts], default=_describe, sort_keys=True)
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def _describe(part: object) -> object:
    if isinstance(part, BaseModel):
        return part.model_dump()
    if not isinstance(part, Path):
        return repr(part)
    if part.is_dir():
        return sorted(path for path in part.rglob("*") if path.is_file())
    with reading(part, "the file"):
        status = part.stat()
    return [str(part), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
