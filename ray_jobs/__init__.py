"""Entry points for `ray job submit`. Each is one graphmod command, run on the cluster that it was submitted to."""

import json
import os
import sys

from graphmod.cli.main import main
from graphmod.progress import JOB_VARIABLE


def submit(command: str) -> None:
    free_threads()
    sys.argv[1:] = [command, "--ray", "auto", *sys.argv[1:]]
    main()


def free_threads() -> None:
    """A driver inherits a limit of one thread from the actor that starts it. Lift that, unless the job asked for it."""
    asked = json.loads(os.environ.get(JOB_VARIABLE, "{}")).get("runtime_env", {}).get("env_vars", {})
    if JOB_VARIABLE in os.environ and os.environ.get("OMP_NUM_THREADS") == "1" and "OMP_NUM_THREADS" not in asked:
        del os.environ["OMP_NUM_THREADS"]
