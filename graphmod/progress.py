"""Progress bars with time left. They show only on a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """A bar for the block, and the function that advances it."""
    console = Console(stderr=True)
    columns: list[Any] = [*Progress.get_default_columns(), "left,", TimeElapsedColumn(), "spent"]
    hidden = not total or not console.is_terminal
    with Progress(*columns, console=console, disable=hidden, speed_estimate_period=600, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)
        yield lambda amount: bar.advance(task, amount)
