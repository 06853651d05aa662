import re
import socket
import subprocess
import sys
import time
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import numpy as np
import pyarrow.parquet as pq
import scipy.sparse as sp
from PIL import Image

from graphmod.synthetic.catalogue import write_scene
from graphmod.synthetic.scene import Scene
from graphmod.synthetic.textures import texture

QUICK = {"densities": [0.1, 0.4], "repetitions": 2, "gcn": {"epochs": 25}, "inductive": {"steps": 2}}
QUICK_FLAGS = ["--densities", "0.1,0.4", "--repetitions", "2", "--set", "gcn.epochs=25", "--set", "inductive.steps=2"]
SCENES = {
    "still/a": Scene(0, ("crowd",), 24, (96, 128)),
    "still/b": Scene(1, ("shadows", "sway"), 24, (96, 128)),
    "rough/c": Scene(2, ("ripples", "wakes"), 24, (96, 128)),
    "rough/d": Scene(3, ("pan", "snow"), 24, (96, 128)),
}
ROOT = Path(__file__).parents[1]


def write_dataset(folder, scenes=SCENES):
    for name, scene in scenes.items():
        write_scene(scene, folder / name)
    return folder


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.asarray(pixels)).save(path)
    return path


def load(path):
    with Image.open(path) as image:
        return np.array(image)


def write_video(path, frames, codec="libx264", pixels="yuv420p", stamps=None, rotation=0, options=None):
    """`stamps` are milliseconds, 40 apart by default."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=25, options=options or {})
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = pixels
        if stamps:
            stream.codec_context.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        for at, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            frame.pts, frame.time_base = (stamps[at], Fraction(1, 1000)) if stamps else (at, Fraction(1, 25))
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def frames_of(scene):
    return [scene.render(index)[0] for index in range(scene.count)]


def command(*arguments, **options):
    return subprocess.run(
        [sys.executable, "-m", "graphmod", *map(str, arguments)], capture_output=True, text=True, **options
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return found


def random_graph(nodes, seed=0, degree=6):
    upper = sp.triu(sp.random_array((nodes, nodes), density=degree / nodes, rng=seed), 1)
    return sp.csr_array(upper + upper.T)


def table(path):
    """A Parquet file, or a folder of them in name order, as a list of rows."""
    files = sorted(path.rglob("*.parquet")) if path.is_dir() else [path]
    return [row for file in files for row in pq.read_table(file).to_pylist()]


class Rounded(list):
    """Scores, whose last digit depends on how many threads summed them."""

    def __eq__(self, other):
        return len(self) == len(other) and np.allclose(self, other, rtol=0, atol=1e-5)


def complaints(stderr):
    """Its lines, but for those of progress, which a slow machine prints."""
    return [line for line in stderr.splitlines() if not re.match(r"[\w ]+: [\d,]+ of [\d,]+", line)]


def outputs(work):
    """Everything that two runs of the same job must agree on."""
    tables = {name: table(work / name) for name in ("nodes", "graph", "results.parquet", "scores.parquet")}
    tables["scores.parquet"] = {row["video"]: Rounded(row["scores"]) for row in tables["scores.parquet"]}
    return tables | {"masks": {path.relative_to(work): path.read_bytes() for path in work.glob("masks/**/*.png")}}


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def contents(folder, *parts):
    """The bytes of every file in a folder, or in some `parts` of it, by relative path."""
    paths = (path for part in parts or [""] for path in (folder / part, *(folder / part).rglob("*")))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths if path.is_file()}


def short_clip(path, seed=3):
    """A video of 16 frames with one event, for tests of what is done with results."""
    return write_video(path, walker(seed)[0][30:62:2], "mpeg4" if path.suffix == ".avi" else "libx264")


@cache
def walker(seed=3, row=50):
    """90 frames of 160x120 in which one patterned block crosses a still scene, and its boolean truth."""
    rng = np.random.default_rng(seed)
    ground, skin = 0.6 * texture(rng, (120, 160), 200, 0.5) + 70, texture(rng, (34, 22), 20, 0.6) * (0.9, 0.25, 0.3)
    frames, truth = (
        np.pad(np.stack([ground] * 90), ((0, 0), (0, 0), (100, 150), (0, 0))),
        np.zeros((90, 120, 410), bool),
    )
    for at in range(90):
        window = at, slice(row, row + 34), slice(20 + 4 * at, 42 + 4 * at)
        frames[window], truth[window] = skin, True
    frames = frames[:, :, 100:260] + rng.normal(0, 1.5, (90, 120, 160, 1))
    return frames.clip(0, 255).astype(np.uint8), truth[:, :, 100:260]


def f_measure(masks, truth):
    said, truth = np.array(masks) > 0, np.array(truth) > 0
    return 2 * (said & truth).sum() / (said.sum() + truth.sum())


def dismiss(session, video=0):
    """Answer "static" for the largest node that is counted as moving."""
    clip = session.clips[video]
    boxes = np.array(clip.table["box"].to_pylist())
    return session.answer(video, int(np.argmax((boxes[:, 2:] - boxes[:, :2]).prod(1) * (clip.scores > 0))), "static")


def moving_pixels(result):
    return sum(np.count_nonzero(frame.mask) for frame in result)
