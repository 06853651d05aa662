"""Clips, read back by FFmpeg."""

import av
import numpy as np
import pytest

from graphmod.video.cutting import write_clip
from graphmod.video.files import FileFrames
from graphmod.video.joined import JoinedFrames
from tests.helpers import walker, write_video


def with_beep(path, codec="libx264", sound="aac"):
    """Three seconds that are silent but from 1.6 to 1.8 s, with a key frame each second."""
    rate = 8000 if sound == "pcm_alaw" else 44100
    with av.open(str(path), "w") as container:
        video = container.add_stream(codec, 25, {"g": "25"})
        audio = container.add_stream(sound, rate, layout="mono")
        video.height, video.width = 60, 80
        for at, image in enumerate(walker()[0][:75, ::2, ::2]):
            container.mux(video.encode(av.VideoFrame.from_ndarray(image.copy(), "rgb24")))
            samples = np.sin(np.arange(rate // 25) / 3, dtype=np.float32) * (40 <= at < 45) / 2
            frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
            frame.sample_rate, frame.pts = rate, at * rate // 25
            container.mux(audio.encode(frame))
        container.mux([*video.encode(), *audio.encode()])
    return path


def pictures(frames, indices=None):
    timeline = frames.scan()
    return np.array(list(frames.read(timeline, indices or range(timeline.count))), int)


def beeps(path):
    with av.open(path) as clip:
        loud = np.array([frame.time for frame in clip.decode(audio=0) if np.abs(frame.to_ndarray()).max() > 0.1])
    return loud[np.diff(loud, prepend=-1) > 0.3].tolist()


@pytest.mark.parametrize(
    ("name", "codec", "sound"),
    [
        ("a.mp4", "libx264", "aac"),
        ("a.mkv", "libx264", "pcm_s16le"),
        ("a.ts", "libx264", "aac"),
        ("a.avi", "mpeg4", "pcm_alaw"),
    ],
)
@pytest.mark.parametrize("first", [0, 25, 33])
def test_a_clip_has_its_frames_and_its_sound_in_step(tmp_path, name, codec, sound, first):
    source, clip, wanted = FileFrames(with_beep(tmp_path / name, codec, sound)), tmp_path / "c.mp4", range(first, 58)
    write_clip(clip, source, source.scan(), wanted)
    found = pictures(FileFrames(clip))
    assert len(wanted) <= len(found) <= len(wanted) + 3
    assert np.abs(found[: len(wanted)] - pictures(source, wanted)).mean() <= (0 if codec == "libx264" else 5)
    assert beeps(clip) == pytest.approx([1.6 - first / 25], abs=0.1)


def test_a_clip_across_two_files_has_the_sound_of_both(tmp_path):
    source = JoinedFrames(tuple(FileFrames(with_beep(tmp_path / name)) for name in ("1.mp4", "2.mp4")))
    write_clip(tmp_path / "c.mp4", source, source.scan(), range(25, 125))
    assert len(pictures(FileFrames(tmp_path / "c.mp4"))) == 100
    assert beeps(tmp_path / "c.mp4") == pytest.approx([0.6, 3.6], abs=0.1)


@pytest.mark.parametrize(("codec", "rotation"), [("libx264", 90), ("libx265", 0)])
def test_a_copied_clip_stays_upright_and_in_its_codec(tmp_path, codec, rotation):
    source = FileFrames(write_video(tmp_path / "a.mp4", walker()[0][30:42], codec, rotation=rotation))
    write_clip(tmp_path / "c.mp4", source, source.scan(), range(4, 12))
    np.testing.assert_array_equal(pictures(FileFrames(tmp_path / "c.mp4")), pictures(source, range(4, 12)))
