"""Keep a local Ray private: it listens on 127.0.0.1 only, asks for a token, and contacts nobody.

This file holds the one use of Ray's private API. Ray reads the variable that binds it to loopback once, on import, and
a caller may have imported it long before. `ray.init` has no option for it, and replaces a node address of 127.0.0.1 by
the machine's own. So the constant that Ray made of the variable is set here. tests/cluster/test_private.py traces a
run that imports Ray first, and fails if that stops working.
"""

import os
import secrets
import site
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import platformdirs
from ray._private import ray_constants

from graphmod.store.files import write_bytes

PRIVATE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": Path(os.devnull).as_uri(),
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name, this binds every server to 127.0.0.1.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
REAL_HOME = "GRAPHMOD_REAL_HOME"
"""The variable that tells workers the user's own home."""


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


@contextmanager
def on_loopback() -> Iterator[None]:
    """Within the block, this process takes 127.0.0.1 for its address in Ray."""
    before, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
    try:
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = before
