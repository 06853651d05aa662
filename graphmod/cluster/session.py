"""Start or join Ray. A local one listens on loopback only and contacts nobody."""

import logging
import os
import secrets
import site
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from unittest.mock import patch

import platformdirs
import psutil
import ray
from ray._private import ray_constants

from graphmod.errors import GraphmodError
from graphmod.store.files import write_bytes
from graphmod.threads import cores

PRIVATE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": Path(os.devnull).as_uri(),
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name, this binds every server to 127.0.0.1.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
REAL_HOME = "GRAPHMOD_REAL_HOME"


def private_environment() -> dict[str, str]:
    """The variables under which Ray's own processes stay on loopback.

    Even with usage statistics off, Ray asks cloud metadata addresses which cloud it is on, unless HOME holds a
    `ray_bootstrap_config.yaml`. So they get a home of their own. Workers go back to the real one.
    """
    home = platformdirs.user_cache_path("graphmod") / "ray-home"
    home.mkdir(0o700, parents=True, exist_ok=True)
    if not (marker := home / "ray_bootstrap_config.yaml").exists():
        write_bytes(marker, b"{}\n")
    if not (token := home / ".ray" / "auth_token").exists():  # Ray would make one too, but announce it on stderr.
        token.parent.mkdir(0o700, exist_ok=True)
        with suppress(FileExistsError), open(token, "x", opener=partial(os.open, mode=0o600)) as file:
            file.write(secrets.token_hex(32))
    return PRIVATE | {"HOME": str(home), REAL_HOME: str(Path.home()), "PYTHONUSERBASE": site.getuserbase()}


def _workers() -> int:
    """One per core, unless memory allows fewer: a worker that holds the networks takes about 2 GiB."""
    return max(1, min(cores(), psutil.virtual_memory().total // (5 << 29)))


@contextmanager
def session(address: str, log: Path) -> Iterator[None]:
    """Ray at `address` for the block; `local` starts one. A Ray that the caller has started is used as it is."""
    if ray.is_initialized():
        yield
        return
    log.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        handler = stack.enter_context(closing(logging.FileHandler(log)))
        stack.enter_context(patch.object(logging.getLogger("ray"), "handlers", [handler]))
        stack.enter_context(patch.object(logging.getLogger("ray"), "propagate", False))
        stack.callback(ray.shutdown)
        quiet = {"logging_level": logging.WARNING, "log_to_driver": False}
        # Relaying a worker's output makes Ray replace `print`, which numba then cannot compile.
        stack.enter_context(patch.dict(os.environ, RAY_TQDM_PATCH_PRINT="0"))
        if address == "local":
            # Ray read this variable when it was imported, perhaps by the caller.
            stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
            with patch.dict(os.environ, private_environment()):
                context = ray.init("local", num_cpus=_workers(), include_dashboard=False, **quiet)
        else:
            try:
                context = ray.init(address, **quiet)
            except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
                raise GraphmodError(f"Ray at {address}: cannot connect: {' '.join(str(error).split())}") from error
        logging.getLogger("ray").warning(
            "The logs of Ray's own processes are in %s/logs", context.address_info["session_dir"]
        )
        yield
