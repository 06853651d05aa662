"""How stages hand work to a scheduler without knowing which one it is."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

Factory = Callable[..., Callable[[Any], Any]]
"""Called once per worker with the shared arguments. Returns the function that handles one item."""


class Runner(Protocol):
    def map(self, factory: Factory, shared: tuple[Any, ...], items: Sequence[Any]) -> Iterator[Any]:
        """Yield `factory(*shared)(item)` for every item, in any order."""

    def trials(self, factory: Factory, shared: tuple[Any, ...], items: Sequence[Any]) -> Iterator[Any]:
        """As `map`, for the trials of an experiment."""


class InProcess:
    """Does the work in this process, one item after another."""

    def map(self, factory: Factory, shared: tuple[Any, ...], items: Sequence[Any]) -> Iterator[Any]:
        if items:
            yield from map(factory(*shared), items)

    trials = map
