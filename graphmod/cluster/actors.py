"""Objects that work by themselves for as long as a command runs, each on a Ray actor."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import ray

from graphmod.cluster.pool import unplaceable, worker_resources
from graphmod.cluster.session import session
from graphmod.cluster.visibility import check_nodes
from graphmod.config import ClusterConfig
from graphmod.errors import GraphmodError

_CPU_SHARE = 0.01
"""Too little to keep any actor waiting, but enough to keep them off a head node that offers no CPUs."""


class Actor:
    """No call waits, so one that hangs or dies does not hold up the others."""

    def __init__(self, handle: Any, config: ClusterConfig, resources: dict[str, float]) -> None:
        self._handle, self._config, self._resources = handle, config, resources
        self._asked: Any = None
        self._deadline: float | None = time.monotonic() + config.patience

    def tell(self, method: str) -> None:
        getattr(self._handle, method).remote()

    def ask(self, method: str) -> Any:
        """The method's result, or None while that is still on its way. Ask again for the same method."""
        self._asked = self._asked or getattr(self._handle, method).remote()
        if not ray.wait([self._asked], timeout=0)[0]:
            if self._deadline and time.monotonic() > self._deadline:
                raise unplaceable(self._resources, self._config)
            return None
        answered, self._asked, self._deadline = self._asked, getattr(self._handle, method).remote(), None
        try:
            return ray.get(answered)
        except ray.exceptions.RayActorError as error:
            raise GraphmodError("its Ray worker died") from error


@contextmanager
def actors(
    address: str, config: ClusterConfig, log: Path, shared: Sequence[Path], gpu: bool
) -> Iterator[Callable[..., Actor]]:
    """Gives a function that takes a class and its arguments, and starts an `Actor`. All end with the block."""
    with session(address, log), ExitStack() as stack:
        if address != "local":
            check_nodes(shared)
        resources = worker_resources(gpu, config) | {"CPU": _CPU_SHARE}
        remote = ray.remote(num_cpus=_CPU_SHARE, num_gpus=resources.get("GPU", 0), scheduling_strategy="SPREAD")

        def start(kind: type, *arguments: Any) -> Actor:
            handle = remote(kind).remote(*arguments)
            stack.callback(ray.kill, handle)
            return Actor(handle, config, resources)

        yield start
