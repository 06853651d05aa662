"""How stages hand work to a scheduler without knowing which one it is."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Runner(Protocol):
    """A `job` is a picklable callable. Each worker gets one copy, so what it loads on first use is loaded once."""

    @property
    def clustered(self) -> bool:
        """Whether its workers may have other cores than this process has."""

    def map(self, job: Callable[[Item], Result], items: Iterable[Item], gpu: bool = False) -> Iterable[Result]:
        """`job(item)` for every item, in any order. With `gpu`, workers get a GPU if there are any."""

    def trials(
        self, job: Callable[[Item], None], items: Sequence[Item], done: Callable[[Item], Any], gpu: bool = False
    ) -> None:
        """Run the trials of an experiment, which store their own results, and call `done` after each."""


class InProcess:
    """Does the work in this process, one item after another."""

    clustered = False

    def map(self, job: Callable[[Item], Result], items: Iterable[Item], gpu: bool = False) -> Iterable[Result]:
        return map(job, items)

    def trials(
        self, job: Callable[[Item], None], items: Sequence[Item], done: Callable[[Item], Any], gpu: bool = False
    ) -> None:
        for item in items:
            job(item)
            done(item)


def cores() -> int:
    """How many threads this process should use. Ray sets OMP_NUM_THREADS to a worker's share."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, int(os.environ.get("OMP_NUM_THREADS", "").split(",")[0] or allowed))


def slices(count: int, size: int) -> list[slice]:
    """`count` rows in blocks of at most `size`."""
    return [slice(start, min(count, start + size)) for start in range(0, count, size)]


def in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`work(item)` for every item, in order, on this process's cores. For work that releases the GIL."""
    alone = len(items) < 2 or cores() < 2 or threading.current_thread().name.startswith(__name__)
    return list((map if alone else _pool(os.getpid()).map)(work, items))


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One per process, since threads do not survive a fork."""
    return ThreadPoolExecutor(cores(), __name__)
