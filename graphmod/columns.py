"""Named quantities. Cue planes and feature columns are each listed once as `Column`s, which code and docs read."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple


class Column(NamedTuple):
    name: str
    meaning: str
    unit: str


def names_of(columns: Sequence[Column]) -> tuple[str, ...]:
    return tuple(column.name for column in columns)


def indices_of(names: Sequence[str]) -> Any:
    """Each name's position as an attribute. It is an enum, which numba compiles to constants through `.value`."""
    return IntEnum("Index", names, start=0)  # type: ignore[misc]


def as_markdown(columns: Sequence[Column]) -> str:
    """The table as docs/columns.md shows it."""
    rows = (f"| `{column.name}` | {column.meaning} | {column.unit} |" for column in columns)
    return "\n".join(["| Name | Meaning | Unit |", "|---|---|---|", *rows])
