import pickle
import shutil

import av
import numpy as np
import pytest
import scipy.io
from PIL import Image

from graphmod import GraphmodError
from graphmod.video import files
from graphmod.video.dataset import find_videos
from graphmod.video.files import FileFrames
from graphmod.video.images import read_levels
from graphmod.video.movie import write_movie
from graphmod.video.truth import read_temporal_roi
from tests.helpers import load, save, walker, write_video


def flat(level, size=(8, 12)):
    return np.full(size, level, np.uint8)


def frames(video):
    timeline = video.frames.scan()
    return list(video.frames.read(timeline, range(timeline.count)))


def truths(video):
    timeline = video.frames.scan()
    return [None if t is None else int(t[0, 0]) for t in video.read_truth(timeline, range(timeline.count))]


def test_cdnet_layout_with_strays_and_withheld_truth(tmp_path):
    video = tmp_path / "night" / "Street"
    for number, level in enumerate((85, 255, 170, 0), 1):
        save(video / "Input" / f"in{number:06}.JPG", flat(40 * number))
        save(video / "GroundTruth" / f"gt{number:06}.PNG", flat(level))
    save(video / "Input" / "in000005.JPG", flat(9))
    save(video / "ROI.jpg", flat(255))
    save(video / "ROI.bmp", flat(0, (8, 20)))
    (video / "Input" / "Thumbs.db").write_bytes(b"x")
    (video / "Input" / "._in000001.JPG").write_bytes(b"x")
    (video / "temporalROI.txt").write_text("2 6")
    (found,) = find_videos([tmp_path])
    assert (found.name, found.category) == ("night/Street", "night")
    assert truths(found) == [None, 255, None, 0, None]
    assert [video.name for path in (video, video / "Input") for video in find_videos([path])] == ["Street"] * 2


def test_sbi_counts_from_zero_and_ucsd_is_unpadded(tmp_path):
    for number in range(3):
        save(tmp_path / "sbi/Candela_m1.10/input" / f"Candela_m1.10_{number:06}.png", flat(number))
        save(tmp_path / "sbi/Candela_m1.10/groundtruth" / f"gt{number:06}.png", flat(number == 0))
    for number in range(1, 12):
        save(tmp_path / "u/JPEGS/birds" / f"frame_{number}.png", flat(number))
    (tmp_path / "u/GT_matlab").mkdir()
    scipy.io.savemat(tmp_path / "u/GT_matlab/birds_GT.mat", {"GT": np.dstack([flat(0), flat(1)])})
    sbi, ucsd = find_videos([tmp_path / "sbi", tmp_path / "u"])
    assert (sbi.name, truths(sbi)) == ("Candela_m1.10", [255, 0, 0])
    assert [frame[0, 0, 0] for frame in frames(ucsd)] == list(range(1, 12))
    assert (ucsd.name, ucsd.category, truths(ucsd)) == ("JPEGS/birds", "ucsd", [0, 255] + [None] * 9)


def test_mask_encodings_agree(tmp_path):
    mask = np.eye(8, dtype=np.uint8)
    palette = Image.fromarray(1 - mask).convert("P")
    palette.putpalette([255, 255, 255, 0, 0, 0])
    palette.save(tmp_path / "palette.bmp")
    forms = {"unit": mask, "bits": mask > 0, "rgb": np.dstack([255 * mask] * 3), "deep": mask * np.uint16(65535)}
    forms["red"] = np.dstack([128 * mask, 0 * mask, 0 * mask])
    for path in [tmp_path / "palette.bmp", *(save(tmp_path / f"{name}.png", form) for name, form in forms.items())]:
        np.testing.assert_array_equal(read_levels(path), 255 * mask, err_msg=path.name)


@pytest.mark.parametrize("text", ["470 1700", "\ufeff470\t1700\r\n", "470,1700", "first;last\n\n470;1700\n"])
def test_temporal_roi_as_people_type_it(tmp_path, text):
    (tmp_path / "roi.txt").write_text(text)
    assert read_temporal_roi(tmp_path / "roi.txt") == (470, 1700)


def test_deep_images_use_their_own_range(tmp_path):
    for number, level in enumerate((7000, 7400, 8000), 1):
        save(tmp_path / f"{number}.png", np.full((8, 8), level, np.uint16))
    assert [frame[0, 0, 0] for frame in frames(find_videos([tmp_path])[0])] == [0, 102, 255]


def ramp(count=60):
    return [np.dstack([np.roll(np.tile(np.arange(64, dtype=np.uint8) * 4, (48, 1)), at, 1)] * 3) for at in range(count)]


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
    timeline, decode, decoded = source.scan(), FileFrames._decode, []
    everything = list(source.read(timeline, range(400)))
    monkeypatch.setattr(FileFrames, "_decode", lambda *a, **k: (decoded.append(0) or f for f in decode(*a, **k)))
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


@pytest.mark.parametrize("name", ["a.avi", "a.mp4", "a.mkv"])
def test_a_cut_off_file_is_an_error(tmp_path, name):
    noise = list(np.random.default_rng(0).integers(0, 255, (40, 48, 64, 3), np.uint8))
    path = write_video(tmp_path / name, noise)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    with pytest.raises(GraphmodError, match=name):
        FileFrames(path).scan()


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.mkv", "libvpx"), ("a.avi", "mpeg4")])
def test_damage_never_loses_frames_in_silence(tmp_path, name, codec):
    whole, refused = write_video(path := tmp_path / name, walker()[0], codec).read_bytes(), 0
    for at in np.random.default_rng(0).integers(len(whole) // 10, len(whole) * 8 // 10, 40):
        path.write_bytes(whole[:at] + bytes(300) + whole[at + 300 :])
        try:
            assert FileFrames(path).scan().count == 90
        except GraphmodError:
            refused += 1
    assert refused


def test_an_mp4_cut_between_frames_is_an_error_but_a_long_last_frame_is_not(tmp_path):
    timed = [(frame, at / 25, (at + 1) / 25 + 5 * (at == 59)) for at, frame in enumerate(ramp())]
    write_movie(path := tmp_path / "a.mp4", timed, 25)
    assert FileFrames(path).scan().count == 60
    with av.open(path) as container:
        cut = [packet.pos for packet in container.demux(video=0)][30]
    path.write_bytes(path.read_bytes()[:cut])
    with pytest.raises(GraphmodError, match=r"a\.mp4: cannot read"):
        FileFrames(path).scan()


def test_two_sequences_in_one_folder_are_refused(tmp_path):
    for name in ("in1.png", "in2.png", "in2 - Copy.png"):
        save(tmp_path / name, flat(0))
    with pytest.raises(GraphmodError, match="keep one sequence"):
        frames(find_videos([tmp_path])[0])


def test_frames_named_by_their_times_are_one_sequence(tmp_path):
    for name in ("t1.png", "t1.05.png", "t1.5.png", "t2.05.png"):
        save(tmp_path / name, flat(0))
    assert len(frames(find_videos([tmp_path])[0])) == 4


def test_a_playlist_cannot_pull_in_another_file(tmp_path):
    write_video(tmp_path / "secret.mp4", ramp(3))
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile secret.mp4\n")
    with pytest.raises(GraphmodError, match=r"list\.mp4"):
        FileFrames(tmp_path / "list.mp4").scan()


def test_real_datasets(shared, tmp_path):
    videos = {video.name: video for video in find_videos(shared / name for name in ("cdnet", "ucsd", "sbi", "clips"))}
    assert {"baseline/highway", "JPEGS/birds", "Foliage", "shop"} < set(videos)
    assert sum(level is not None for level in truths(videos["JPEGS/peds"])) == 25
    assert videos["Foliage"].frames.number(0) == 0
    assert len(frames(videos["shop"])) > 10
    traffic = videos["cameraJitter/traffic"]
    before, inside = traffic.read_truth(traffic.frames.scan(), [898, 1000])
    assert before is None
    assert set(np.unique(inside)) == {0, 50, 170, 255}
    assert load(shutil.copy(traffic.roi, tmp_path)).shape != inside.shape


def test_a_real_video_file_beside_its_masks(shared):
    videos = {video.name: video for video in find_videos(shared / name for name in ("field", "davis", "fbms", "mot"))}
    assert (videos["bear"].category, videos["cars2"].category) == ("davis", "fbms")
    assert videos["TUD-Campus"].truth is None
    assert [at for at, level in enumerate(truths(videos["cars2"]), 1) if level is not None] == [1, 10, 20, 30]
