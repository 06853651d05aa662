"""The nodes stage with one Ray worker and with two."""

import shutil
from functools import partial

from benchmarks.common import Options, Row, finish, graphmod_command, measured, table
from graphmod.store.nodes import count_nodes
from graphmod.store.workspace import Workspace


def run(options: Options) -> None:
    work = options.scratch / "workers"
    rows: list[Row] = []
    for workers in (1, 2):
        shutil.rmtree(work, ignore_errors=True)
        seconds, memory = measured(
            graphmod_command("nodes", *options.datasets[:2], "-o", work, "--set", f"cluster.max_workers={workers}")
        )
        workspace = Workspace(work)
        frames, nodes = (
            sum(map(count, workspace.manifest.videos))
            for count in (lambda v: v.frames, partial(count_nodes, workspace.paths))
        )
        written = sum(path.stat().st_size for path in work.rglob("*.parquet"))
        rows.append(
            {
                "workers": workers,
                "seconds": seconds,
                "GiB": memory,
                "ms a frame": 1000 * seconds / frames,
                "nodes": nodes,
                "bytes a node": written // nodes,
            }
        )
    table("graphmod nodes, Ray's start included", rows)
    finish("workers", rows[0]["seconds"] / rows[1]["seconds"], rows=rows)
