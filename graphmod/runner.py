"""How stages hand work to a scheduler without knowing which one it is."""

from collections.abc import Callable, Iterable, Sequence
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
