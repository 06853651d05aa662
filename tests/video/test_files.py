"""Decoding and seeking in video files."""

import pickle

import numpy as np
import pytest

from graphmod import GraphmodError
from graphmod.video import files
from graphmod.video.files import FileFrames
from tests.helpers import write_video
from tests.video.helpers import ramp


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("a.mp4", "libx264", "yuv420p"),
        ("a.ts", "libx264", "yuv420p"),
        ("a.avi", "libx264", "yuv420p"),
        ("a.h264", "libx264", "yuv420p"),
        ("a.mkv", "libx265", "yuv420p10le"),
        ("a.webm", "libvpx-vp9", "yuv420p"),
        ("a.mpg", "mpeg2video", "yuv420p"),
        ("é b.avi", "mjpeg", "yuvj420p"),
        ("a.gif", "gif", "gray"),
    ],
)
def test_a_chunk_of_a_file_equals_the_same_frames_read_from_the_start(tmp_path, name, codec, pixels):
    source = FileFrames(
        write_video(tmp_path / name, ramp(), codec, pixels, options={"g": "12", "bf": "2" if "x26" in codec else "0"})
    )
    timeline = source.scan()
    everything = list(source.read(timeline, range(timeline.count)))
    assert (timeline.count, timeline.size, round(timeline.rate)) == (60, (48, 64), 25)
    assert np.abs(everything[30].astype(int) - ramp()[30]).mean() < 8
    for start in (1, 11, 12, 25, 57):
        np.testing.assert_array_equal(
            list(source.read(timeline, range(start, start + 3))), everything[start : start + 3]
        )


@pytest.mark.parametrize("name", ["a.ts", "a.h264", "a.mp4"])
def test_files_that_cannot_seek_are_not_decoded_afresh_for_each_chunk(tmp_path, monkeypatch, name):
    source = FileFrames(write_video(tmp_path / name, ramp(400), options={"g": "999", "sc_threshold": "0"}))
    monkeypatch.setattr(files, "_NEAR_START", 0)
    timeline, decode, decoded = source.scan(), FileFrames.decode, []
    everything = list(source.read(timeline, range(400)))
    monkeypatch.setattr(FileFrames, "decode", lambda *a, **k: (decoded.append(0) or f for f in decode(*a, **k)))
    for start in range(0, 380, 16):
        np.testing.assert_array_equal(list(source.read(timeline, range(start, start + 20))), everything[start:][:20])
    assert len(decoded) < 3 * 400
    assert pickle.loads(pickle.dumps(source)) == source


def test_variable_rate_and_rotation(tmp_path):
    stamps = [0, 40, 80, 500, 540, 2000]
    source = FileFrames(write_video(tmp_path / "a.mp4", ramp(6), stamps=stamps, rotation=90))
    timeline = source.scan()
    np.testing.assert_allclose(timeline.times()[:-1], np.array(stamps) / 1000)
    (frame,) = source.read(timeline, [4])
    assert np.abs(frame.astype(int) - np.rot90(ramp()[4])).mean() < 8


def test_a_playlist_cannot_pull_in_another_file(tmp_path):
    write_video(tmp_path / "secret.mp4", ramp(3))
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile secret.mp4\n")
    with pytest.raises(GraphmodError, match=r"list\.mp4"):
        FileFrames(tmp_path / "list.mp4").scan()
