"""Classes of a user's own, named as `module:Class`."""

import inspect
import pkgutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from graphmod.errors import GraphmodError
from graphmod.store.fingerprint import file_hash


def own_class(setting: str, name: str) -> Any:
    """Import a class from the Python path or the current folder."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise GraphmodError(f"setting {setting} = {name!r}: cannot import it: {error}") from error


def own_key(setting: str, name: str, method: str, options: Mapping[str, Any]) -> list[object]:
    """What a class's results depend on: its name, options and code. It must take the options and have the method."""
    kind = own_class(setting, name)
    if not callable(getattr(kind, method, None)):
        raise GraphmodError(f"setting {setting} = {name!r}: has no method `{method}`")
    try:
        inspect.signature(kind).bind(**options)
    except TypeError as error:
        raise GraphmodError(f"setting {setting} = {name!r}: its options do not fit: {error}") from error
    return [name, options, file_hash(Path(inspect.getfile(kind)))]
