"""Entry points for `ray job submit`. Each is one graphmod command, run on the cluster that it was submitted to."""

import sys

from graphmod.cli.main import main


def submit(command: str) -> None:
    sys.argv[1:] = [command, "--ray", "auto", *sys.argv[1:]]
    main()
