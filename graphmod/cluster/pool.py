"""A pool of Ray actors that grows with the cluster and outlives its members."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from graphmod.cluster.host import Host
from graphmod.config import ClusterConfig
from graphmod.errors import GraphmodError

ATTEMPTS = 4
"""How often one item may lose its worker."""


def worker_shape(gpu: bool, config: ClusterConfig) -> dict[str, float]:
    """The resources of one worker. It asks for a GPU if the job can use one and the cluster has or must have one."""
    wanted = gpu and (config.require_gpu or ray.cluster_resources().get("GPU", 0) > 0)
    return {"CPU": 1, "GPU": config.gpu_share} if wanted else {"CPU": 1}


def capacity(shape: dict[str, float]) -> int:
    """How many such workers the living nodes have room for."""
    nodes = (node["Resources"] for node in ray.nodes() if node["Alive"])
    return sum(min(int(node.get(name, 0) / amount + 1e-6) for name, amount in shape.items()) for node in nodes)


def unplaceable(shape: dict[str, float], config: ClusterConfig) -> GraphmodError:
    return GraphmodError(
        f"no Ray node had room for a worker with {shape} within cluster.patience = {config.patience} s"
    )


def check_visible(paths: Sequence[Path]) -> None:
    """Refuse paths that some node with CPUs cannot see, before any work is done."""
    look = ray.remote(num_cpus=0)(_unseen)
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    asked = [
        look.options(scheduling_strategy=NodeAffinitySchedulingStrategy(n["NodeID"], False)).remote(paths)
        for n in nodes
    ]
    for node, answer in zip(nodes, asked, strict=True):
        with suppress(ray.exceptions.TaskUnschedulableError, ray.exceptions.WorkerCrashedError):  # It has just left.
            for path in ray.get(answer):
                where = node["NodeManagerAddress"]
                raise GraphmodError(
                    f"{path}: Ray's node {where} cannot see it; use s3:// or a disk that all nodes share"
                )


def _unseen(paths: Sequence[Path]) -> list[str]:
    return [str(path) for path in paths if not path.exists()]


class Pool:
    def __init__(self, shape: dict[str, float], config: ClusterConfig, elastic: bool) -> None:
        """An `elastic` pool asks for more workers than there is room for, which tells an autoscaler to grow."""
        self.shape, self._config, self._elastic = shape, config, elastic
        self._actor = ray.remote(num_cpus=shape["CPU"], num_gpus=shape.get("GPU", 0))(Host)
        self._idle: list[Any] = []
        self._starting: dict[ray.ObjectRef, Any] = {}
        self._busy: dict[ray.ObjectRef, tuple[Any, Any, int]] = {}

    def map(self, job: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """Items are drawn only as workers come free, so large ones are never all in memory."""
        boxed, source = [ray.put(job)], iter(items)
        queue: deque[tuple[Any, int]] = deque()
        working, counted, room = time.monotonic(), 0.0, 0
        while True:
            if time.monotonic() > counted + 1:
                counted, room = time.monotonic(), capacity(self.shape)
                room = min(room + (1 + room // 2) * self._elastic, self._config.max_workers or 1 << 30)
            queue.extend((item, 1) for item in islice(source, max(0, max(1, room - len(self._busy)) - len(queue))))
            while queue and self._idle:
                actor, (item, attempt) = self._idle.pop(), queue.popleft()
                self._busy[actor.run.remote(boxed, item)] = actor, item, attempt
            if not queue and not self._busy:
                return
            for _ in range(min(len(queue), room - len(self._busy)) - len(self._starting)):
                actor = self._actor.remote()
                self._starting[actor.ready.remote()] = actor
            if self._busy:
                working = time.monotonic()
            elif time.monotonic() > working + self._config.patience:
                raise unplaceable(self.shape, self._config)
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
