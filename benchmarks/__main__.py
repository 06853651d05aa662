"""`python -m benchmarks NAME` prints tables, then one JSON line with "ratio". docs/benchmarks.md has the methods."""

import os
from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal

import platformdirs
import typer

# Set to work around old BLAS builds, these slow a current one, for us and for the peers alike.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)
os.environ["DGLBACKEND"] = "pytorch"

Name = Literal[
    "validation", "accurate", "commands", "detect", "labels", "knn", "gcn", "spline", "features", "scale", "workers"
]


def main(
    name: Name,
    data: Annotated[Path, typer.Option(help="The folder that holds the real videos.")] = Path("../shared/data"),
    scratch: Annotated[Path | None, typer.Option(help="Keeps inputs between runs.")] = None,
    nodes: Annotated[int, typer.Option(help="Rows of the graph benchmarks' inputs.")] = 258_956,
    only: Annotated[str, typer.Option(help="Run only the parts or inputs whose names hold this.")] = "",
    preset: Annotated[str, typer.Option(help="For validation and labels: fast or accurate.")] = "fast",
    without_edges: Annotated[Path | None, typer.Option(help="For validation: the ablation's model.")] = None,
) -> None:
    from benchmarks.common import Options

    folder = scratch or platformdirs.user_cache_path("graphmod") / "benchmarks"
    folder.mkdir(parents=True, exist_ok=True)
    import_module(f"benchmarks.{name}").run(
        Options(data.absolute(), folder.absolute(), nodes, only, preset, without_edges)
    )


if __name__ == "__main__":
    typer.run(main)
