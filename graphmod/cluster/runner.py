"""The runner that uses Ray. It starts Ray only once there is work for more than one worker."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphmod.config import ClusterConfig
from graphmod.errors import GraphmodError
from graphmod.runner import Item, Result

if TYPE_CHECKING:
    from graphmod.cluster.pool import Pool


class RayRunner(ExitStack):
    """Use it in a `with` block. `address` is `local`, `auto` or a cluster's address."""

    def __init__(self, address: str, config: ClusterConfig, log: Path, shared: Sequence[Path] = ()) -> None:
        """`shared` are the files and folders that every worker must be able to see."""
        super().__init__()
        self._address, self._config, self._log, self._shared = address, config, log, shared
        self.clustered = address != "local" or ("ray" in sys.modules and sys.modules["ray"].is_initialized())
        self._connected, self._is_client = False, address.startswith("ray://")
        self._pool: Pool | None = None

    def map(self, job: Callable[[Item], Result], items: Iterable[Item], gpu: bool = False) -> Iterator[Result]:
        items = iter(items)
        first = deque(islice(items, 2))
        if len(first) == 1 and not (self._connected or self.clustered):
            yield job(first.pop())
        elif first:
            from graphmod.cluster.pool import Pool

            resources = self._connect(gpu)
            if self._pool is None or self._pool.resources != resources:
                self._free_workers()
                self._pool = Pool(resources, self._config, elastic=self._address != "local")
            yield from self._pool.map(self._checked(job), chain((first.popleft() for _ in range(len(first))), items))

    def trials(
        self, job: Callable[[Item], None], items: Sequence[Item], done: Callable[[Item], Any], gpu: bool = False
    ) -> None:
        from graphmod.cluster.tune import run_trials

        if self._is_client:  # Tune would move its own driver to the cluster, away from the callbacks.
            for item in self.map(partial(_finish, job), items, gpu):
                done(item)
        else:
            run_trials(self._checked(job), items, done, self.for_tune(gpu), self._config)

    def for_tune(self, gpu: bool) -> dict[str, float]:
        """Make room for Tune's own workers, and return the resources of one."""
        if self._is_client:
            raise GraphmodError(f"{self._address}: a search cannot run through Ray Client; submit ray_jobs.tune")
        self._free_workers()
        return self._connect(gpu)

    def _checked(self, job: Callable[[Item], Result]) -> Callable[[Item], Result]:
        """Nodes may join at any time, so each worker looks for the shared paths before its first item."""
        from graphmod.cluster.visibility import AfterLooking

        return job if self._address == "local" else AfterLooking(job, self._shared)

    def _connect(self, gpu: bool) -> dict[str, float]:
        """Start or join Ray if that has not happened, and return the resources of one worker."""
        from graphmod.cluster.pool import worker_resources
        from graphmod.cluster.session import session
        from graphmod.cluster.visibility import check_nodes

        if not self._connected:
            self.enter_context(session(self._address, self._log))
            self.callback(self._free_workers)
            self._connected = True
            if self._address != "local":
                here = Path.cwd()
                check_nodes(self._shared)
                os.chdir(here)  # A second node on this machine unpacks a job's folder anew, from under the driver.
        return worker_resources(gpu, self._config)

    def _free_workers(self) -> None:
        if self._pool:
            self._pool.close()
        self._pool = None


def _finish(job: Callable[[Item], None], item: Item) -> Item:
    job(item)
    return item
