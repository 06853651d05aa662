"""Refuse paths that a node of the cluster cannot see. A worker there would write results that nobody finds."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from graphmod.errors import GraphmodError


def check_nodes(paths: Sequence[Path]) -> None:
    """Ask every node that has CPUs now, before any work is done."""
    look, nodes = ray.remote(num_cpus=0)(_fault), [n for n in ray.nodes() if n["Alive"] and n["Resources"].get("CPU")]
    pinned = (NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in nodes)
    for answer in [look.options(scheduling_strategy=strategy).remote(paths) for strategy in pinned]:
        with suppress(ray.exceptions.TaskUnschedulableError, ray.exceptions.WorkerCrashedError):  # It has just left.
            if fault := ray.get(answer):
                raise GraphmodError(fault)


@dataclass
class AfterLooking:
    """A job that checks the paths on its own node, once in each worker."""

    job: Callable[[Any], Any]
    paths: Sequence[Path]

    def __call__(self, item: Any) -> Any:
        if fault := _fault(self.paths):
            raise GraphmodError(fault)
        self.paths = ()
        return self.job(item)


def _fault(paths: Sequence[Path]) -> str | None:
    for path in (path for path in paths if not path.exists()):
        return f"{path}: Ray's node {ray.util.get_node_ip_address()} cannot see it; use s3:// or a shared disk"
    return None
