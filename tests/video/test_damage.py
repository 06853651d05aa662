"""A damaged file gives all that can be read, each frame in its own place."""

import av
import numpy as np
import pytest

from graphmod import GraphmodError
from graphmod.video.dataset import find_videos
from graphmod.video.files import FileFrames
from graphmod.video.smears import SmearFinder
from tests.helpers import save, walker, write_video
from tests.video.helpers import drop_packets, write_recording

FRAMES = walker()[0][:60, 40:104, :96]


def read_all(path):
    source = FileFrames(path)
    timeline = source.scan()
    return timeline, np.array(list(source.read(timeline, range(timeline.count))), int)


def packet_places(path):
    with av.open(path) as container:
        return [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]


def assert_sound_frames_are_the_clean_ones(path, clean):
    timeline, frames = read_all(path)
    sound = timeline.sound(range(timeline.count))
    assert timeline.damage and len(sound) >= 20
    np.testing.assert_array_equal(frames[sound], clean[sound])
    np.testing.assert_allclose(timeline.times()[sound], np.array(sound) / 25, atol=1e-6)
    np.testing.assert_array_equal(list(FileFrames(path).read(timeline, sound[-3:])), clean[sound[-3:]])
    return timeline


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.ts", "libx264"), ("a.avi", "mpeg4"), ("a.avi", "mjpeg")],
)
def test_zeroed_removed_and_cut_bytes(tmp_path, name, codec):
    path = write_recording(tmp_path / name, FRAMES, codec)
    whole, (_, clean), (at, size) = path.read_bytes(), read_all(path), packet_places(path)[30]
    middle, length = (at + 376, 376) if name == "a.ts" else (at + size // 2, size)
    path.write_bytes(whole[:middle] + bytes(length) + whole[middle + length :])
    assert assert_sound_frames_are_the_clean_ones(path, clean).count == 60
    if name != "a.mp4":  # Its index would point beside every later packet.
        path.write_bytes(whole[:middle] + whole[middle + length :])
        assert assert_sound_frames_are_the_clean_ones(path, clean).count == 60
    path.write_bytes(whole[:middle])
    assert assert_sound_frames_are_the_clean_ones(path, clean).count in (30, 31)


@pytest.mark.parametrize("lost", [{21}, {30}, {18, 19, 20, 21}], ids=["a frame", "a key frame", "several"])
def test_h264_frames_that_the_decoder_does_not_miss(tmp_path, lost):
    path = write_recording(tmp_path / "a.mkv", FRAMES, bf="0")
    timeline = assert_sound_frames_are_the_clean_ones(drop_packets(path, lost), read_all(path)[1])
    assert timeline.damaged.nonzero()[0].tolist() == list(range(min(lost), max(lost) // 10 * 10 + 10))


def test_a_recorders_own_gaps_and_a_late_start_are_no_damage(tmp_path):
    stamps = [40 * at + 80 * (at > 12) + 9000 * (at > 33) for at in range(60)]
    for name in ("a.mp4", "a.mkv", "a.ts"):
        timeline, _ = read_all(write_video(tmp_path / name, FRAMES, stamps=stamps, options={"g": "10"}))
        assert (timeline.count, timeline.damage) == (60, ())
        assert timeline.ends()[33] == pytest.approx(stamps[33] / 1000 + 0.04, abs=0.005)
    timeline, _ = read_all(drop_packets(write_recording(tmp_path / "b.ts", FRAMES), {0, 1, 2}))
    assert (timeline.count, timeline.damage) == (50, ())


def test_a_clip_that_was_cut_out_at_an_open_key_frame_is_no_damage(tmp_path):
    path = write_recording(tmp_path / "a.ts", FRAMES, **{"x264-params": "open-gop=1:b-adapt=0:bframes=3"})
    with av.open(path) as container:
        keys = [number for number, packet in enumerate(container.demux(video=0)) if packet.is_keyframe]
    timeline, frames = read_all(drop_packets(path, set(range(keys[2]))))
    assert not timeline.damage
    np.testing.assert_array_equal(frames[-40:], read_all(path)[1][20:])


def test_an_mp4_that_was_never_closed_says_so(tmp_path):
    path = write_video(tmp_path / "a.mp4", FRAMES)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(GraphmodError, match="cut off before an MP4 is closed"):
        FileFrames(path).scan()


@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "libx264"), ("a.avi", "mjpeg"), ("a.h264", "libx264")])
def test_lost_frames_never_shift_the_others_against_their_truth(tmp_path, name, codec):
    clean = write_recording(tmp_path / name, FRAMES, codec, bf="0")
    expected = read_all(clean)[1]
    for number in range(1, 61):
        save(tmp_path / f"v/gt/{number}.png", np.arange(64 * 96).reshape(64, 96) < 96 * number)
    drop_packets(clean, {24, 25}).rename(tmp_path / "v" / name)
    (video,) = find_videos([tmp_path / "v"])
    timeline, frames = read_all(video.path)
    pairs = zip(frames, video.read_truth(timeline, range(timeline.count)), strict=True)
    matched = [
        np.array_equal(frame, expected[truth[:, 0].sum() // 255 - 1]) for frame, truth in pairs if truth is not None
    ]
    assert all(matched)
    assert len(matched) >= (15 if name == "a.h264" else 50)  # Without stamps, nothing after a loss has truth.


def smears_in(pictures, keys):
    finder = SmearFinder()
    for index, picture in enumerate(pictures):
        frame = av.VideoFrame.from_ndarray(picture, "gray")
        frame.key_frame = index in keys
        finder.add(frame)
    return finder.smears()


def test_a_smear_is_told_from_a_lamp_and_from_a_cut():
    scene, garbage = np.random.default_rng(0).integers(0, 160, (2, 48, 64), np.uint8)
    smeared, lit, regular = np.array([scene] * 50), np.array([scene] * 50), range(0, 50, 10)
    smeared[24:30, 30:], lit[24:30] = garbage[30:], scene + 60
    assert smears_in(smeared, regular) == [range(24, 30)]
    assert smears_in(lit, regular) == []
    assert smears_in(smeared, [0, 10, 20, 24, 30, 40]) == []
