"""A pool of Ray actors that grows with the cluster and outlives its members."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import ray

from graphmod.cluster.worker import Worker
from graphmod.config import ClusterConfig
from graphmod.errors import GraphmodError

Resources = dict[str, float]
"""What one worker asks of Ray, such as {"CPU": 1, "GPU": 0.25}."""
ATTEMPTS = 4
"""How often one item may lose its worker."""


def worker_resources(gpu: bool, config: ClusterConfig) -> Resources:
    """The resources of one worker. It asks for a GPU if the job can use one and the cluster has or must have one."""
    wanted = gpu and (config.require_gpu or ray.cluster_resources().get("GPU", 0) > 0)
    return {"CPU": 1, "GPU": config.gpu_share} if wanted else {"CPU": 1}


def capacity(resources: Resources) -> int:
    """How many such workers the living nodes have room for."""
    nodes = (node["Resources"] for node in ray.nodes() if node["Alive"])
    return sum(min(int(node.get(name, 0) / amount + 1e-6) for name, amount in resources.items()) for node in nodes)


def unplaceable(resources: Resources, config: ClusterConfig) -> GraphmodError:
    return GraphmodError(f"no Ray node had room for {resources} within cluster.patience = {config.patience} s")


class Pool:
    def __init__(self, resources: Resources, config: ClusterConfig, elastic: bool) -> None:
        """An `elastic` pool asks for more workers than there is room for, which tells an autoscaler to grow."""
        self.resources, self._config, self._elastic = resources, config, elastic
        self._actor = ray.remote(num_cpus=resources["CPU"], num_gpus=resources.get("GPU", 0))(Worker)
        self._idle: list[Any] = []
        self._starting: dict[ray.ObjectRef, Any] = {}
        self._busy: dict[ray.ObjectRef, tuple[Any, Any, int]] = {}

    def map(self, job: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """`job(item)` for every item, in any order. An item whose worker dies is queued again.

        Items are drawn only as workers come free, so large ones are never all in memory. The cluster's room for
        workers is last_counted once a second.
        """
        job_ref, source = [ray.put(job)], iter(items)
        queue: deque[tuple[Any, int]] = deque()  # Each item with the number of its attempt.
        last_busy, last_counted, room = time.monotonic(), 0.0, 0
        while True:
            if time.monotonic() > last_counted + 1:
                last_counted, room = time.monotonic(), capacity(self.resources)
                room = min(room + (1 + room // 2) * self._elastic, self._config.max_workers or 1 << 30)
            queue.extend((item, 1) for item in islice(source, max(0, max(1, room - len(self._busy)) - len(queue))))
            while queue and self._idle:
                actor, (item, attempt) = self._idle.pop(), queue.popleft()
                self._busy[actor.run.remote(job_ref, item)] = actor, item, attempt
            if not queue and not self._busy:
                return
            for _ in range(min(len(queue), room - len(self._busy)) - len(self._starting)):
                actor = self._actor.remote()
                self._starting[actor.ready.remote()] = actor
            if self._busy:
                last_busy = time.monotonic()
            elif time.monotonic() > last_busy + self._config.patience:
                raise unplaceable(self.resources, self._config)
            if not self._busy and not self._starting:
                time.sleep(0.2)
            for reference in ray.wait([*self._busy, *self._starting], timeout=1)[0]:
                yield from self._collect(reference, queue)

    def _collect(self, reference: ray.ObjectRef, queue: deque[tuple[Any, int]]) -> Iterator[Any]:
        started = reference in self._starting
        actor, item, attempt = (self._starting.pop(reference), None, 0) if started else self._busy.pop(reference)
        try:
            result = ray.get(reference)
        except (ray.exceptions.RayActorError, ray.exceptions.ObjectLostError, ray.exceptions.OutOfMemoryError) as error:
            ray.kill(actor)
            if attempt >= ATTEMPTS:
                raise GraphmodError(f"a Ray worker died {ATTEMPTS} times on one task; is memory short?") from error
            if not started:
                queue.appendleft((item, attempt + 1))
            return
        self._idle.append(actor)
        if isinstance(result, GraphmodError):
            raise result
        if not started:
            yield result

    def close(self) -> None:
        for actor in (*self._idle, *self._starting.values(), *(actor for actor, _, _ in self._busy.values())):
            ray.kill(actor)
