"""Tables as CSV and LaTeX in which a name, whatever it holds, stays text."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from typing import Any

from graphmod.errors import one_line

_LATEX = str.maketrans(
    {letter: rf"\{letter}" for letter in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
)


def shown(cell: Any, digits: int = 3, absent: str = "") -> str:
    if isinstance(cell, float):
        return absent if math.isnan(cell) else f"{cell:.{digits}f}"
    return str(cell)


def to_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def cell(value: Any) -> str:
        risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if risky else shown(value, 6)

    text = io.StringIO()
    csv.writer(text).writerows([header, *([cell(value) for value in row] for row in rows)])
    return text.getvalue().encode()


def to_latex(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    """A `tabular` that needs no package."""

    def line(row: Sequence[Any]) -> str:
        return " & ".join(one_line(shown(cell, absent="--")).translate(_LATEX) for cell in row) + r" \\"

    start = rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}"
    return "\n".join(
        [start, r"\hline", line(header), r"\hline", *map(line, rows), r"\hline", r"\end{tabular}", ""]
    ).encode()
