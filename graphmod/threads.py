"""This process's cores, for work that releases Python's lock."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_share = threading.local()
_BLOCK_ROWS = 16384
"""Rows in one thread's task: enough to hide the cost of handing it over."""


def cores() -> int:
    """How many threads the caller should use: its share, in a Ray worker (OMP_NUM_THREADS) or a thread of ours."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return getattr(_share, "cores", min(allowed, int(os.environ.get("OMP_NUM_THREADS", "").split(",")[0] or allowed)))


def in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`work(item)` for every item, in order."""
    return list((map if len(items) < 2 or cores() < 2 else _pool(os.getpid(), cores(), 1).map)(work, items))


def in_row_blocks(work: Callable[[slice], Result], count: int) -> list[Result]:
    """`work(rows)` over blocks of `count` rows. The blocks, and so the rounding of any sums, ignore the cores."""
    return in_threads(work, slices(count, _BLOCK_ROWS))


def meanwhile(work: Callable[[], Result]) -> Callable[[], Result]:
    """Begin `work` on the other cores, if there are any. Calling what is returned waits for its result."""
    return cache(work) if cores() < 2 else _pool(os.getpid(), 1, cores() - 1).submit(work).result


@cache
def _pool(process: int, threads: int, share: int) -> ThreadPoolExecutor:
    """One per process, since threads do not survive a fork."""
    return ThreadPoolExecutor(threads, initializer=setattr, initargs=(_share, "cores", share))


def slices(count: int, size: int) -> list[slice]:
    """`count` rows in blocks of at most `size`."""
    return [slice(start, min(count, start + size)) for start in range(0, count, size)]
