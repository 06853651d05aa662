"""The one error that users are meant to read."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType


class GraphmodError(Exception):
    """An expected failure. Its message is one line that names the file or setting, and the cause."""


@contextmanager
def reading(source: object, what: str, *failures: type[BaseException]) -> Iterator[None]:
    """Turn a library's failure to read `source` into one line that names it."""
    try:
        yield
    except (OSError, ValueError, *failures) as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
        raise GraphmodError(f"{source}: cannot read {what}: {cause}") from error


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise GraphmodError(
            f"{module} is not installed: run `pip install '.[{extra}]'` in a clone of graphmod"
        ) from error
