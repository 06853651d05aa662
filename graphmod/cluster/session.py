"""Start or join Ray."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import ray

from graphmod.cluster.loopback import on_loopback, private_environment
from graphmod.cluster.scoped import environment, redirected
from graphmod.errors import GraphmodError
from graphmod.threads import cores

_WORKER_BYTES = 2560 << 20
"""Memory per local worker, of which one that holds the networks takes about 2 GiB. Short memory means fewer workers."""


@contextmanager
def session(address: str, log: Path) -> Iterator[None]:
    """Ray at `address` for the block; `local` starts a private one. One that the caller started is used as it is."""
    if ray.is_initialized():
        yield
        return
    log.parent.mkdir(parents=True, exist_ok=True)
    # Relaying a worker's output makes Ray replace `print`, which numba then cannot compile.
    with redirected("ray", logging.FileHandler(log)), environment({"RAY_TQDM_PATCH_PRINT": "0"}), ExitStack() as stack:
        stack.callback(ray.shutdown)
        quiet = {"logging_level": logging.WARNING, "log_to_driver": False}
        if address == "local":
            workers = max(1, min(cores(), psutil.virtual_memory().total // _WORKER_BYTES))
            stack.enter_context(on_loopback())
            with environment(private_environment()):
                context = ray.init("local", num_cpus=workers, include_dashboard=False, **quiet)
        else:
            try:
                context = ray.init(address, **quiet)
            except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
                raise GraphmodError(f"Ray at {address}: cannot connect: {' '.join(str(error).split())}") from error
        if folder := getattr(context, "address_info", {}).get("session_dir"):  # Ray Client does not know it.
            logging.getLogger("ray").warning("Ray's own processes log to %s/logs", folder)
        yield
