"""What every benchmark shares: its options, timing, and the way it reports."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import psutil

from graphmod.cli.console import print_table
from graphmod.store.text_tables import shown

T = TypeVar("T")
Row = dict[str, Any]


@dataclass(frozen=True)
class Options:
    data: Path
    """Holds the real videos."""
    scratch: Path
    nodes: int
    only: str
    """Run only the parts or inputs whose names hold this."""
    preset: str = "fast"
    without_edges: Path | None = None
    """A model that `python -m training` fitted with no edges."""

    def wants(self, part: str) -> bool:
        """`only` may list several, with commas between."""
        return any(name in part for name in self.only.split(","))

    @property
    def datasets(self) -> list[Path]:
        return [self.data / name for name in ("cdnet", "ucsd", "sbi")]


def timed(work: Callable[[], T]) -> tuple[T, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def table(title: str, rows: Sequence[dict[str, Any]]) -> None:
    headings = list(dict.fromkeys(name for row in rows for name in row))
    print_table(title, headings, [[[shown(row.get(name, "")) for name in headings] for row in rows]])


def finish(name: str, ratio: float, **figures: Any) -> None:
    print(json.dumps({"benchmark": name, "ratio": round(ratio, 3), **figures}, default=float))


def agree(condition: Any, what: str) -> None:
    if not condition:
        raise SystemExit(f"The answers disagree: {what}")


def graphmod_command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "graphmod", *map(str, arguments)]


def measured(command: Sequence[str], cpus: int | None = None) -> tuple[float, float]:
    """A command's wall seconds and the peak GiB of all its processes, shared pages counted once (Linux's PSS).

    Memory is read every two seconds, since reading it takes processor time from the command.
    """
    allowed = ",".join(map(str, psutil.Process().cpu_affinity()[:cpus]))
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(["taskset", "-c", allowed, *command], stdout=subprocess.DEVNULL)
    while True:
        try:
            if process.wait(2):
                raise SystemExit(f"{' '.join(command)} failed")
            return time.perf_counter() - started, peak / 2**30
        except psutil.TimeoutExpired:
            with suppress(psutil.Error):
                peak = max(peak, sum(one.memory_full_info().pss for one in (process, *process.children(True))))
