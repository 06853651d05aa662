"""The `graphmod` command. Heavy imports wait until a command runs, so that help is instant."""

import io
import logging
import os
import sys
import warnings

import typer

from graphmod.cli import experiments, videos
from graphmod.errors import GraphmodError, one_line
from graphmod.places import storage_errors

app = typer.Typer(
    help="Find the moving objects in videos.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.add_typer(videos.app)
app.add_typer(experiments.app)


class _Notes(logging.Handler):
    """Prints each of the package's warnings once."""

    def __init__(self) -> None:
        super().__init__()
        self._printed: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._printed:
            self._printed.add(message)
            print(f"note: {one_line(message)}", file=sys.stderr)


def main() -> None:
    """Expected failures give one line each. Set GRAPHMOD_TRACEBACK=1 to see where they came from."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    warnings.filterwarnings("ignore", "Image size .* exceeds limit")  # Pillow's, just before our own refusal.
    logging.getLogger("graphmod").handlers = [_Notes()]
    try:
        with storage_errors("storage"):
            app(prog_name="graphmod")
    except GraphmodError as error:
        if os.environ.get("GRAPHMOD_TRACEBACK"):
            raise
        for line in str(error).splitlines():
            print(f"error: {line}", file=sys.stderr)
        sys.exit(1)
