"""Every command and public function, on a small input and on one ten times the usual size. No tuning used either."""

import os
import shutil
import sys
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import ray
from PIL import Image

import graphmod
from benchmarks.common import Options, Row, finish, graphmod_command, measured, table, timed
from graphmod.cluster.loopback import private_environment
from graphmod.cluster.session import session
from graphmod.graph.weights import gaussian_graph
from graphmod.labelling.session import Session
from graphmod.store.workspace import Workspace
from graphmod.synthetic.scene import Scene
from graphmod.video.movie import write_movie

_SEED, _RENDERED = 70_000, 60
Steps = Iterator[tuple[str, list[str] | Callable[[], Any]]]
"""What to time, in order: command lines, and Python calls."""


def _back_and_forth(count: int, length: int) -> list[int]:
    """Indices that play `length` frames for as long as `count`, with no jump."""
    return [length - 1 - abs(at % (2 * length - 2) - length + 1) for at in range(count)]


def _footage(folder: Path, count: int) -> tuple[Path, list[np.ndarray]]:
    """A video file and its frames."""
    scene, clip = Scene(_SEED, ("crowd", "shadows"), 250, (360, 640)), folder.parent / f"commands-{count}.mp4"
    rendered = [scene.render(index)[0] for index in range(scene.count)]
    frames = [rendered[at] for at in _back_and_forth(count, scene.count)]
    if not clip.exists():
        write_movie(clip, ((frame, at / 25, (at + 1) / 25) for at, frame in enumerate(frames)), 25)
    return clip, frames


def _job(folder: Path, count: int) -> Steps:
    """On a head node of this machine's cores, which is running already."""
    detect = ["python", "-m", "ray_jobs.detect", str(_footage(folder, count)[0]), "-o", str(folder / "out")]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with (
        patch.dict(os.environ, private_environment() | {"RAY_AUTH_MODE": "token", "PATH": path}),
        patch.object(ray._private.ray_constants, "ENABLE_RAY_CLUSTER", False),
        ray.init("local", include_dashboard=True, dashboard_host="127.0.0.1", log_to_driver=False) as head,
    ):
        submit = ["ray", "job", "submit", "--address", f"http://{head.dashboard_url}"]
        yield "detect, as a Ray job", [*submit, "--runtime-env", "ray_jobs/runtime_env.yaml", "--", *detect]


def _video(folder: Path, count: int) -> Steps:
    (clip, frames), out = _footage(folder, count), folder / "out"
    detect = graphmod_command("detect", clip, "-o", out)
    yield "detect", detect
    yield "detect, again", detect
    for flag in ("--overlay", "--clips", "--mot", "--coco", "--summary"):
        yield f"detect {flag}, again", [*detect, "--no-masks", flag]
    sessions = []
    yield "label: opening", lambda: sessions.append(Session(Workspace(out)))
    yield "label: an answer", lambda: sessions[0].answer(0, sessions[0].state()["question"]["nodes"][0], "static")
    yield "train, on answers", graphmod_command("train", out, "-o", out / "model")
    results = []
    yield "detect(frames)", lambda: results.append(graphmod.detect(frames))
    yield "every frame.mask", lambda: deque((frame.mask for frame in results[0]), 0)
    yield "every frame.to_supervision()", lambda: deque((frame.to_supervision() for frame in results[0]), 0)
    yield "detect(stream)", lambda: deque(graphmod.detect(iter(frames)), 0)


def _write_dataset(root: Path, videos: int, frames: int) -> None:
    for number in range(videos):
        scene, folder = Scene.random(_SEED + 1 + number, _RENDERED), root / f"{number % 4}/{number}"
        for at, index in enumerate(_back_and_forth(frames, _RENDERED)):
            paths = [[folder / name.format(n + 1) for name in ("input/{}.jpg", "gt/{}.png")] for n in (index, at)]
            if at == index:
                frame, owners = scene.render(index)
                for path, pixels in zip(paths[0], (frame, scene.moving(owners)), strict=True):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    Image.fromarray(pixels).save(path)
            else:
                deque(map(os.link, *paths), 0)


def _dataset(folder: Path, count: int) -> Steps:
    root, work, videos = folder / "dataset", folder / "out", max(8, count // 1500)
    if not root.exists():
        shutil.rmtree(partial_root := folder / "unfinished", ignore_errors=True)
        _write_dataset(partial_root, videos, count // videos)
        partial_root.rename(root)
    yield "run --dry-run", graphmod_command("run", root, "--dry-run")
    yield "nodes", graphmod_command("nodes", root, "-o", work)
    for name in ("graph", "sweep", "report", "status"):
        yield name, graphmod_command(name, work)
    yield "run, again", graphmod_command("run", root, "-o", work)
    yield "evaluate", graphmod_command("evaluate", root, work / "masks")
    yield "train", graphmod_command("train", work, "-o", work / "model")
    yield "tune, 2 splines a split", graphmod_command("tune", work, "--trials", 2, "--learners", "spline")
    with session("local", folder / "ray.log"):
        yield "trainable()", partial(graphmod.trainable, work)


def _scenes(folder: Path, count: int) -> Steps:
    yield "scenes", graphmod_command("scenes", "-o", folder / "out", "--frames", count // 8)


def _vectors(folder: Path, count: int) -> Steps:
    rng, found = np.random.default_rng(_SEED), []
    points = np.tanh(rng.standard_normal((count, 6), np.float32) @ rng.standard_normal((6, 64), np.float32))
    labels = np.sign(points[:, :1]) * (rng.random((count, 8)) < 0.02)
    yield "nearest_neighbors()", lambda: found.extend(graphmod.nearest_neighbors(points, 30))
    yield "solve_splines(), 8 trials", partial(graphmod.solve_splines, gaussian_graph(*found), labels)


PARTS = {
    "video": (_video, 250, 10_000),
    "job": (_job, 250, 10_000),
    "dataset": (_dataset, 480, 90_000),
    "scenes": (_scenes, 80, 4800),
    "vectors": (_vectors, 10_000, 2_600_000),
}
"""The steps, and their small and large sizes in frames or rows."""


def _times(options: Options, part: str, count: int) -> dict[str, tuple[float, Any]]:
    (folder := options.scratch / f"commands-{part}-{count}").mkdir(exist_ok=True)
    shutil.rmtree(folder / "out", ignore_errors=True)
    steps = PARTS[part][0](folder, count)
    return {name: measured(step) if isinstance(step, list) else (timed(step)[1], "") for name, step in steps}


def run(options: Options) -> None:
    """The ratio is the lowest of the input's growth over the time's, so below 1 something grew too fast."""
    rows: list[Row] = []
    for part, (_, small, large) in PARTS.items():
        if options.only in part:
            _times(options, part, small)  # Compiles the kernels.
            few, many = (_times(options, part, count) for count in (small, large))
            own = [
                {"step": name, "small s": few[name][0], "large s": seconds, "large GiB": memory}
                | {"ratio": large / small * few[name][0] / seconds}
                for name, (seconds, memory) in many.items()
            ]
            table(f"{part.title()}: {small:,} and {large:,}", own)
            rows += own
    finish("commands", min(row["ratio"] for row in rows), rows=rows)
