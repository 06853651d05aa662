"""The whole `graphmod detect` command beside SuBSENSE, and at 1080p."""

import shutil
import subprocess
import sys
from pathlib import Path

import cv2

from benchmarks.common import Options, Row, finish, graphmod_command, measured, table
from graphmod.video.dataset import find_videos
from graphmod.video.movie import write_movie

_SUBSENSE = """
import pathlib, sys, cv2, pybgs
model, out = pybgs.SuBSENSE(), pathlib.Path(sys.argv[2])
out.mkdir(parents=True)
for number, path in enumerate(sorted(pathlib.Path(sys.argv[1]).glob("*.jpg")), 1):
    cv2.imwrite(str(out / f"bin{number:06}.png"), model.apply(cv2.imread(str(path))))
"""


def _peer_python(options: Options) -> Path:
    """pybgs needs an old numpy, so it gets an environment of its own. Building it needs cmake and libopencv-dev."""
    folder = options.scratch / "pybgs"
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run(
            [folder / "bin/pip", "install", "-q", "pybgs", "numpy<2", "opencv-python-headless<4.11"], check=True
        )
        (folder / "ready").touch()
    return folder / "bin/python"


def _full_hd(options: Options, highway: Path, count: int) -> Path:
    if not (path := options.scratch / f"1080p-{count}.mp4").exists():
        frames = find_videos([highway])[0].frames
        images = (next(frames.read(frames.scan(), [(500 + at) % 1700])) for at in range(count))
        write_movie(
            path, ((cv2.resize(image, (1920, 1080)), at / 25, (at + 1) / 25) for at, image in enumerate(images)), 25
        )
    return path


def run(options: Options) -> None:
    highway, out = options.data / "cdnet/baseline/highway", options.scratch / "detect"
    rows: list[Row] = []

    def row(name: str, frames: int, command: list[str], cpus: int) -> float:
        shutil.rmtree(out, ignore_errors=True)
        seconds, memory = measured(command, cpus)
        rows.append(
            {"command": name, "cores": cpus, "seconds": seconds, "frames a second": frames / seconds, "GiB": memory}
        )
        return seconds

    measured(graphmod_command("detect", options.data / "ucsd/JPEGS/boats", "-o", out))  # Compiles the kernels.
    ours = row("graphmod, highway", 1700, graphmod_command("detect", highway, "-o", out), 1)
    peer = row(
        "SuBSENSE, highway", 1700, [str(_peer_python(options)), "-c", _SUBSENSE, str(highway / "input"), str(out)], 1
    )
    for count in (300, 3000):
        row(
            f"graphmod, {count} frames of 1080p",
            count,
            graphmod_command("detect", _full_hd(options, highway, count), "-o", out),
            2,
        )
    table("Whole commands, masks written", rows)
    finish("detect", peer / ours, rows=rows)
