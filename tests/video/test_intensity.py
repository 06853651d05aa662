"""Footage of more than 8 bits keeps its contrast, and black frames at the start are no part of the scene."""

import av
import numpy as np
import pytest

from graphmod.video.arrays import ArrayFrames
from graphmod.video.dataset import find_videos
from graphmod.video.intensity import IntensityRange, StreamScaler
from tests.helpers import save


def thermal():
    """A ramp of 200 values with a warm square, a hot and a dead pixel, and a black first frame."""
    frames = (7600 + np.linspace(0, 200, 64) + np.random.default_rng(0).normal(0, 1, (12, 48, 64))).astype(np.uint16)
    frames[6:, 20:26, 20:26] += 80
    frames[:, 5, 5], frames[:, 9, 9], frames[0] = 65_535, 0, 0
    return frames


def as_file(frames, folder):
    with av.open(str(folder / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 25, width=64, height=48, pix_fmt="gray16le")
        for frame in (*(av.VideoFrame.from_ndarray(frame, "gray16le") for frame in frames), None):
            container.mux(stream.encode(frame))
    return find_videos([folder])[0].frames


def as_folder(frames, folder):
    for number, frame in enumerate(frames):
        save(folder / f"{number}.png", frame)
    return find_videos([folder])[0].frames


def assert_has_contrast(frame):
    assert int(frame[40, 60]) - int(frame[40, 3]) > 120
    assert int(frame[22, 22]) - int(frame[30, 22]) > 50


@pytest.mark.parametrize("source", [as_file, as_folder, lambda frames, _: ArrayFrames(frames)])
def test_a_hot_pixel_and_a_black_frame_do_not_flatten_a_video(tmp_path, source):
    frames = source(thermal(), tmp_path)
    timeline = frames.scan()
    assert timeline.sound(range(12)) == list(range(1, 12))
    assert_has_contrast(next(frames.read(timeline, [9]))[..., 0])


@pytest.mark.parametrize("first", [0, np.arange(64) % 5], ids=["blank", "dark noise"])
def test_nor_a_stream(first):
    frames, scaler = thermal(), StreamScaler()
    frames[0] = first
    assert_has_contrast([scaler.to_uint8(frame) for frame in frames][9])


def test_noise_alone_is_not_stretched_into_static():
    wall = np.random.default_rng(0).normal(7000, 2, (4, 48, 64)).astype(np.uint16)
    assert IntensityRange.of(wall).to_uint8(wall).std() < 4


def test_a_black_scene_is_its_own_background():
    frames = np.zeros((9, 48, 64), np.uint8)
    frames[4:, 20:30, 20:30] = 255
    assert ArrayFrames(frames).scan().black == 0
