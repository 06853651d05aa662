"""Past each stated limit the refusal is one line, in a process that may use little memory and processor time."""

import json
import os
import resource
import shutil

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from graphmod.store.workspace import Workspace
from tests.helpers import command, save, write_video


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def sparse_file(path):
    path.touch()
    os.truncate(path, 1 << 33)
    return path


def text(path, content):
    path.write_text(content)
    return path


def clip(folder, size=(48, 64)):
    return write_video(folder / "clip.mp4", np.zeros((2, *size, 3), np.uint8))


def huge_image(folder):
    save(folder / "frames/2.png", np.zeros((8, 8), np.uint8))
    Image.new("1", (12_000, 12_000)).save(folder / "frames/1.png")
    return ["detect", folder / "frames"]


def huge_video(folder):
    Image.new("1", (15_000, 15_000)).save(folder / "a.png")
    with av.open(str(folder / "a.avi"), "w") as container:
        packet = av.Packet((folder / "a.png").read_bytes())
        packet.stream, packet.pts, packet.dts = container.add_mux_stream("png", 25, width=15_000, height=15_000), 0, 0
        container.mux(packet)
    return ["detect", folder / "a.avi"]


def crowded_png(folder):
    save(folder / "ids/clip/1.png", np.random.default_rng(0).integers(60_000, size=(720, 1280), dtype=np.uint16))
    return ["nodes", clip(folder, (720, 1280)), "--instances", folder / "ids", "--ray", "off", "--set", "scenes=0"]


def crowded_coco(folder):
    whole = {"image_id": 1, "segmentation": [[0, 0, 1280, 0, 1280, 720]]}
    document = json.dumps({"images": [{"id": 1, "file_name": "1.jpg"}], "annotations": [whole] * 50_000})
    instances = ["--instances", text(folder / "clip.json", document)]
    return ["nodes", clip(folder, (720, 1280)), *instances, "--ray", "off", "--set", "scenes=0"]


def with_file(flag, make):
    return lambda folder: ["run" if flag == "--splits" else "detect", clip(folder), flag, make(folder)]


def doubling(form):
    lines = "".join(f"a{n + 1}: &a{n + 1} {form.replace('?', f'*a{n}')}\n" for n in range(40))
    return with_file("--config", lambda folder: text(folder / "a.yaml", "a0: &a0 {x: 1}\n" + lines))


CASES = {
    "image": (huge_image, "above the limit of 67,108,864 pixels"),
    "video": (huge_video, "above the limit of 67,108,864 pixels"),
    "png-instances": (crowded_png, "above the limit of 2,000"),
    "coco-instances": (crowded_coco, "above the limit of 2,000"),
    "config": (with_file("--config", lambda folder: sparse_file(folder / "a.yaml")), "larger than 1 MiB"),
    "config-depth": (with_file("--config", lambda folder: text(folder / "a.yaml", "[" * 5000)), "recursion depth"),
    "config-aliases": (doubling("[?, ?]"), "more than 100,000 values"),
    "config-merges": (doubling("{<<: [?, ?]}"), "more than 100,000 values"),
    "config-json": (
        with_file("--config", lambda folder: text(folder / "a.json", str([0] * 100_000))),
        "100,000 values",
    ),
    "splits": (with_file("--splits", lambda folder: sparse_file(folder / "a.csv")), "larger than 1 MiB"),
    "roi": (with_file("--roi", lambda folder: sparse_file(folder / "a.txt")), "larger than 1 MiB"),
    "model": (with_file("--model", lambda folder: sparse_file(folder / "a.model")), "256 MiB"),
}


def refusal(*arguments):
    """Thread pools reserve memory by the core, so the cap is for one."""
    done = command(*arguments, preexec_fn=capped, env=os.environ | {"OMP_NUM_THREADS": "1"})
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    return done.stderr


@pytest.mark.parametrize("case", CASES)
def test_input_past_a_limit_is_refused(tmp_path, case):
    arguments, cause = CASES[case]
    assert cause in refusal(*arguments(tmp_path), "-o", tmp_path / "out")


def test_too_many_nodes_are_refused_before_any_is_read(tmp_path, finished):
    workspace = Workspace(shutil.copytree(finished.masks.parent, tmp_path / "work"))
    video = workspace.manifest.videos[0]
    pq.write_table(
        pa.table({"frame": pa.nulls(20_000_000)}), workspace.paths.table("nodes", video.name, video.chunks[0])
    )
    assert "above the limit of 20,000,000" in refusal("graph", workspace.paths.root, "--set", "graph.k=9")
