"""The whole `detect --preset accurate` command beside its two networks alone on every frame."""

import shutil

import numpy as np
import torch

from benchmarks.common import Options, Row, finish, graphmod_command, measured, table, timed
from graphmod.segment.networks import DETECTOR, SAM, BoxDetector, Sam
from graphmod.video.dataset import find_videos


def run(options: Options) -> None:
    """The networks see 640x480 and 512x512 pixels, with six boxes, and their loading is not counted."""
    highway, out, cpu = options.data / "cdnet/baseline/highway", options.scratch / "detect", torch.device("cpu")
    detector, sam, frames = BoxDetector(DETECTOR, cpu, 640 * 480), Sam(SAM, cpu), find_videos([highway])[0].frames
    images, boxes = list(frames.read(frames.scan(), range(700, 721))), np.tile([0.3, 0.3, 0.6, 0.6], (1, 6, 1))
    peer = np.median([timed(lambda: (detector([image], 0.5), sam([image], boxes, 512)))[1] for image in images])  # noqa: B023
    shutil.rmtree(out, ignore_errors=True)
    seconds, memory = measured(graphmod_command("detect", highway, "-o", out, "--preset", "accurate"))
    rows: list[Row] = [
        {"what": "graphmod, all of highway", "frames a second": 1700 / seconds, "GiB": memory},
        {"what": "the networks alone, median of 21 frames", "frames a second": 1 / peer},
    ]
    table("The accurate preset", rows)
    finish("accurate", float(peer) * 1700 / seconds, rows=rows)
