"""The errors that users are meant to read, and the guards that raise them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

MAX_TYPED_BYTES = 1 << 20


class GraphmodError(Exception):
    """An expected failure. Its message is one line that names the file or setting, and the cause."""

    def __str__(self) -> str:
        return one_line(super().__str__())


def one_line(text: str) -> str:
    """Text with nothing in it that would break a line, or that a terminal would obey."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


class InputError(GraphmodError):
    """A file cannot be used. If it belongs to one video of many, the others go on."""


class BusyError(GraphmodError):
    """Another command holds the workspace."""


class SplitError(GraphmodError):
    """The videos at hand are not enough for the protocol."""


class IncompleteError(GraphmodError):
    """Some videos failed and the rest were finished. `failures` has a line for each, and `result` the rest."""

    def __init__(self, failures: Mapping[str, str], result: Any = None) -> None:
        super().__init__(failures)
        self.failures, self.result = dict(failures), result

    def __str__(self) -> str:
        return "\n".join(map(one_line, self.failures.values()))


@contextmanager
def reading(source: object, what: str, *failures: type[BaseException]) -> Iterator[None]:
    """Turn a library's failure to read `source` into one line that names it."""
    expected: tuple[type[BaseException], ...] = (OSError, ValueError, *failures)
    try:
        yield
    except expected as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
        cause = re.sub(r" <[^>]*>$", "", cause)  # Pillow ends with the file object.
        raise InputError(f"{source}: cannot read {what}: {cause}") from error


def read_small(path: Path, what: str) -> bytes:
    """A file of the kind that people type: settings, splits or a region."""
    with reading(path, what), path.open("rb") as file:
        data = file.read(MAX_TYPED_BYTES + 1)
    if len(data) > MAX_TYPED_BYTES:
        raise InputError(f"{path}: {what} is larger than {MAX_TYPED_BYTES >> 20} MiB")
    return data


def import_extra(module: str, extra: str, note: str = "") -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise GraphmodError(f"{module} is not installed: run `pip install 'graphmod[{extra}]'`{note}") from error
