"""The papers' whole experiment through the commands, and ten times their nodes."""

import json
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

import graphmod
from benchmarks.common import Options, agree, finish, graphmod_command, measured, table, timed
from benchmarks.gcn import stock_epoch
from benchmarks.inputs import Input, inputs
from benchmarks.knn import descend, recalls
from benchmarks.spline import scipy_spline
from graphmod.experiment.cdnet import FOLD_OF
from graphmod.experiment.graph import load_vectors, load_weights
from graphmod.experiment.protocols import Solve, make_splits
from graphmod.experiment.sweep import load_sampler
from graphmod.store.files import read_table, write_table
from graphmod.store.fingerprint import fingerprint
from graphmod.store.nodes import read_scores
from graphmod.store.schemas import NODES, REGIONS, to_lists
from graphmod.store.workspace import Chunk, VideoRecord, Workspace

FRAMES = 159_278


def write_workspace(work: Path, given: Input, copies: int = 1) -> None:
    """Node tables for CDNet's 53 names and number of frames. Further copies of the vectors are moved apart."""
    shutil.rmtree(work, ignore_errors=True)
    workspace, rng = Workspace(work, create=True), np.random.default_rng(0)
    workspace.manifest.settings = {"features": "paper", "graph": {"cross_k": 0}, "hold_out": 0, "balance": False}
    frames = FRAMES // len(FOLD_OF) // copies + 1
    square, spread = graphmod.Instance.from_mask(np.ones((30, 30))).to_row(), given.vectors[::50].std(0)
    offsets = spread * rng.standard_normal((copies, 853), np.float32) * (np.arange(copies) > 0)[:, None]
    with workspace.stage("nodes", "generated"):
        for name, members in zip(FOLD_OF, np.array_split(np.arange(len(given.labels)), len(FOLD_OF)), strict=True):
            video = VideoRecord(name=name, category=name.split("/")[0], labelled=True, size=(240, 320))
            for offset in offsets:
                done = video.frames
                for indices in np.array_split(np.arange(frames), -(-frames // 256)):
                    rows = members[len(members) * indices[0] // frames : len(members) * (indices[-1] + 1) // frames]
                    key, count, labels = fingerprint(name, done, indices[0]), len(rows), given.labels[rows]
                    chunk = Chunk(start=done + indices[0], stop=done + indices[-1] + 1, key=key, truth_key=key)
                    numbers = chunk.start + 1 + np.arange(count) * len(indices) // count
                    instance = [[square[column]] * count for column in ("box", "mask", "score", "class")]
                    columns = [
                        [name] * count,
                        numbers,
                        *instance,
                        [(0,) * 4] * count,
                        to_lists(given.vectors[rows] + offset),
                        labels,
                        (numbers - 1) / 25,
                    ]
                    write_table(workspace.paths.table("nodes", name, chunk), pa.table(columns, schema=NODES))
                    regions = [[[at] for at in range(count)], 900 * (labels > 0), 900 * (labels < 0)]
                    write_table(workspace.paths.table("regions", name, chunk), pa.table(regions, schema=REGIONS))
                    video.chunks.append(chunk)
            workspace.manifest.videos.append(video)


def _graph_recall(work: Path) -> float:
    """The share of true neighbours that the stored graph joins."""
    workspace = Workspace(work)
    vectors = np.asarray(load_vectors(workspace, workspace.manifest.videos)[0])
    weights = load_weights(workspace, len(vectors))
    (recall,) = recalls(vectors, np.split(weights.indices, weights.indptr[1:-1]))
    agree(recall >= 0.95, f"the graph's recall is {recall:.3f}")
    return recall


def _same_spline(work: Path) -> float:
    """The share of the first test video's nodes that SciPy puts in the class that the sweep stored.

    Scores far from every label are below the usual tolerance, where SciPy's signs are noise. So it solves to the end.
    """
    workspace = Workspace(work)
    videos, results = workspace.manifest.videos, read_table(work / "results.parquet").to_pandas()
    sampler, row = load_sampler(workspace, videos, workspace.config), results[results.chosen].iloc[0]
    solve = Solve(make_splits(videos, workspace.config)[0], "spline", float(row.density), int(row.repetition))
    labels = sampler.training(solve, sampler.validation(solve.split))
    peer = scipy_spline(load_weights(workspace, len(labels)), labels, 1e-12)[sampler.spans[row.video]]
    same = float(np.mean((peer > 0) == (read_scores(workspace.paths)[row.video] > 0)))
    agree(same >= 0.999, f"only {same:.2%} of the spline's classes are SciPy's")
    return same


def _full_size(options: Options, given: Input) -> list[dict]:
    work, splits, weights = options.scratch / "scale", options.scratch / "18-splits.json", given.graph()
    splits.write_text(json.dumps({str(at): list(FOLD_OF)[at::18] for at in range(18)}))
    write_workspace(work, given)
    descend(given.vectors[::20].copy()), graphmod.nearest_neighbors(given.vectors[::20])
    spline = np.mean([timed(partial(scipy_spline, weights, labels))[1] for labels in given.draws([0.005, 0.06])[0].T])
    peers = [timed(partial(descend, given.vectors))[1], 2120 * spline, stock_epoch(given, weights)]
    commands = {
        "graph": ["graph", work],
        "2,120 splines": ["sweep", work, "--protocol", "graphbgs"],
        "216 GCNs": ["sweep", work, "--protocol", "graphmod-net", "--splits", splits],
    }
    rows = []
    for (name, arguments), peer in zip(commands.items(), peers, strict=True):
        seconds, memory = measured(graphmod_command(*arguments))
        agreement = _graph_recall(work) if name == "graph" else _same_spline(work) if "spline" in name else ""
        if "GCN" in name:
            solves = (
                read_table(work / "results.parquet").to_pandas().drop_duplicates(["split", "density", "repetition"])
            )
            peer, name = peer * solves.epochs.sum(), f"{name}, {solves.epochs.mean():.0f} epochs each"
        rows.append({"command": name, "seconds": seconds, "GiB": memory, "peer s": peer, "ratio": peer / seconds})
        rows[-1]["agreement"] = agreement
        table("Commands at full size. The sweeps' peers are extrapolated from two solves and ten epochs.", rows[-1:])
    return rows


def _tenfold(options: Options, given: Input) -> list[dict]:
    work, split = options.scratch / "scale", options.scratch / "1-split.json"
    split.write_text(json.dumps({"1": [next(iter(FOLD_OF))]}))
    batch = ["sweep", work, "--splits", split, "--repetitions", 2, "--learners"]
    gcns = [*batch, "gcn", "--set", "gcn.epochs=10"]
    commands, figures = {"graph": ["graph", work], "6 splines": [*batch, "spline"], "6 GCNs": gcns}, []
    for copies in (1, 10):
        write_workspace(work, given, copies)
        figures.append([measured(graphmod_command(*arguments)) for arguments in commands.values()])
    recall = _graph_recall(work)
    shutil.rmtree(work)
    rows = [
        {"command": name, "seconds": one[0], "at 10x": ten[0], "GiB at 10x": ten[1], "growth": ten[0] / one[0]}
        for name, one, ten in zip(commands, *figures, strict=True)
    ]
    table(f"Ten times the nodes, with GCNs of 10 epochs. The graph's recall is {recall:.3f}.", rows)
    return rows


def run(options: Options) -> None:
    """`--only full` or `--only tenfold` runs one half. The ratio is the lowest of a command over its peer."""
    given = next(inputs(replace(options, only="real")))
    full = _full_size(options, given) if options.only in "full" else []
    tenfold = _tenfold(options, given) if options.only in "tenfold" else []
    ratio = min(row["ratio"] for row in full) if full else 10 / max(row["growth"] for row in tenfold)
    finish("scale", ratio, full=full, tenfold=tenfold)
