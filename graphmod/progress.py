"""Progress with time left: a bar on a terminal, and plain lines anywhere else."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

JOB_VARIABLE = "RAY_JOB_CONFIG_JSON_ENV_VAR"
"""Ray sets it for a job's driver."""
_QUIET_SECONDS = 30
"""The least time between two lines, so that a short command prints none and a long one does not flood its log."""


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show the block's progress on stderr, and give the function that advances it towards `total`."""
    console = Console(stderr=True)
    if not total or not console.is_terminal:
        yield _Lines(label, total).advance
        return
    columns: list[Any] = [*Progress.get_default_columns(), "left,", TimeElapsedColumn(), "spent"]
    with Progress(*columns, console=console, speed_estimate_period=600, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)
        yield lambda amount: bar.advance(task, amount)


class _Lines:
    """A Ray job also gets a line as each step begins, since its log is all that its user sees."""

    def __init__(self, label: str, total: int) -> None:
        self._label, self._total, self._done = label, total, 0
        self._started = self._printed = time.monotonic()
        if total and JOB_VARIABLE in os.environ:
            print(f"{label}: 0 of {total:,}", file=sys.stderr, flush=True)

    def advance(self, amount: int) -> None:
        self._done, now = self._done + amount, time.monotonic()
        if now >= self._printed + _QUIET_SECONDS and self._done:
            left = timedelta(seconds=round((now - self._started) * max(0, self._total / self._done - 1)))
            print(f"{self._label}: {self._done:,} of {self._total:,}, {left} left", file=sys.stderr, flush=True)
            self._printed = now
