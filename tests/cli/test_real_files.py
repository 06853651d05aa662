"""Files as cameras, phones, Windows and editors make them give the clean file's result, or name the cause."""

import shutil
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from av.stream import Disposition
from PIL import Image

import graphmod
from graphmod import GraphmodError
from tests.helpers import QUICK, command, complaints, f_measure, load, save, walker, write_video

FRAMES, TRUTH = (array[:64] for array in walker())


def masks(source, **options):
    return np.array([frame.mask for frame in graphmod.detect(source, **options)])


@pytest.fixture(scope="module")
def clean():
    found = masks(FRAMES)
    assert f_measure(found, TRUTH) > 0.9
    return found


def interlaced(path, codec):
    """The odd lines are half a frame later."""
    woven, later = FRAMES.copy(), np.roll(TRUTH, 2, 2)
    woven[:, 1::2] = np.where(later[..., None], np.roll(FRAMES, 2, 2), np.where(TRUTH[..., None], FRAMES[0], FRAMES))[
        :, 1::2
    ]
    return write_video(path, woven, codec, options={"flags": "+ildct+ilme", "b": "2M"})


def resized_midway(path):
    halves = FRAMES[:32], [cv2.resize(frame, (320, 240)) for frame in FRAMES[32:]]
    parts = [write_video(path.with_stem(str(at)), half).read_bytes() for at, half in enumerate(halves)]
    path.write_bytes(b"".join(parts))
    return path


def palette_gif(path):
    first, *rest = map(Image.fromarray, FRAMES)
    first.save(path, save_all=True, append_images=rest, duration=40)
    return path


def with_sound(path, video=False, cover=False):
    with av.open(str(path), "w") as container:
        if cover:
            picture = container.add_stream("mjpeg", width=160, height=120, pix_fmt="yuvj420p")
            picture.disposition = Disposition.attached_pic
        sound = container.add_stream("aac", 8000, layout="mono")
        stream = container.add_stream("libx264", 25, width=160, height=120) if video else None
        if cover:
            container.mux([*picture.encode(av.VideoFrame.from_ndarray(FRAMES[0], "rgb24")), *picture.encode()])
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 32_000), np.float32), "fltp", "mono")
        silence.sample_rate, silence.pts, silence.time_base = 8000, 0, Fraction(1, 8000)
        container.mux([*sound.encode(silence), *sound.encode()])
        for image in (*FRAMES, None) if stream else ():
            container.mux(stream.encode(None if image is None else av.VideoFrame.from_ndarray(image, "rgb24")))
    return path


def untidy_folder(path):
    for at, frame in enumerate(FRAMES):
        save(path / (f"IMG_{3 * at + 7}.PNG" if at % 2 else f"img_{3 * at + 7:04}.bmp"), frame)
    for stray in ("Thumbs.db", "desktop.ini", ".DS_Store", "._img_0007.bmp", "notes 2.txt"):
        (path / stray).write_bytes(b"x")
    save(path / "background.png", FRAMES[0, :9])
    return path


GOOD = {
    "h264.MP4": lambda path: write_video(path, FRAMES),
    "hevc 10-bit.mov": lambda path: write_video(path, FRAMES, "libx265", "yuv420p10le", options={"crf": "20"}),
    "vp9.webm": lambda path: write_video(path, FRAMES, "libvpx-vp9", options={"deadline": "realtime"}),
    "Caméra [n°1] 12:30 100%d.avi": lambda path: write_video(path, FRAMES, "mjpeg", "yuvj420p"),
    "palette.gif": palette_gif,
    "interlaced.mts": lambda path: interlaced(path, "libx264"),
    "interlaced.mpg": lambda path: interlaced(path, "mpeg2video"),
    "rotated 90.mp4": lambda path: write_video(path, np.rot90(FRAMES, -1, (1, 2)), rotation=90),
    "rotated 180.mov": lambda path: write_video(path, np.rot90(FRAMES, 2, (1, 2)), rotation=180),
    "resized.ts": resized_midway,
    "resized.h264": resized_midway,
    "longer sound and a cover.mp4": lambda path: with_sound(path, video=True, cover=True),
    "longer sound.mkv": lambda path: with_sound(path, video=True),
    "Untidy földer": untidy_folder,
}


@pytest.mark.parametrize("name", GOOD)
def test_every_kind_of_video_gives_the_clean_result(tmp_path, clean, name):
    path = GOOD[name](tmp_path / name)
    result = graphmod.detect(path, out := tmp_path / "Résultat [1]", outputs=["masks", "overlay"])
    written = np.array([load(mask) for mask in sorted((out / "masks" / path.stem).iterdir())])
    assert written.shape == clean.shape
    assert f_measure(written, clean) > 0.9
    (event,) = result.videos[path.stem].events
    assert event.start == pytest.approx(0.6, abs=0.1)


def test_one_frame_gives_one_empty_mask(tmp_path):
    found = masks(write_video(tmp_path / "a.mp4", FRAMES[30:31]))
    assert found.shape == (1, 120, 160) and not found.any()


def no_frames(path):
    with av.open(str(path), "w") as container:
        container.add_stream("mpeg4", 25, width=160, height=120)
        container.start_encoding()
    return path


def cut(path, codec="libx264", pixels="yuv420p"):
    whole = (palette_gif(path) if path.suffix == ".gif" else write_video(path, FRAMES, codec, pixels)).read_bytes()
    path.write_bytes(whole[: len(whole) * 2 // 3])
    return path


def holed(path):
    whole = write_video(path, FRAMES, options={"crf": "10"}).read_bytes()
    middle = len(whole) // 376 * 188
    path.write_bytes(whole[:middle] + whole[middle + 940 :])
    return path


def with_stray(path, name):
    save(untidy_folder(path) / name, FRAMES[0])
    return path


BAD = {
    "sound.m4a": (with_sound, "has no video stream"),
    "sound with a cover.mp4": (lambda path: with_sound(path, cover=True), "has no video stream"),
    "no frames.avi": (no_frames, "holds no frames"),
    "no frames.mp4": (no_frames, "has no video stream"),
    "empty.mp4": (lambda path: path.touch() or path, "is empty"),
    "cut.mp4": (cut, "its index is missing"),
    "cut.webm": (lambda path: cut(path, "libvpx"), "it ends at"),
    "cut.gif": (cut, "is (damaged|cut short)"),
    "lost packets.ts": (holed, "is damaged"),
    "screenshot": (lambda path: with_stray(path, "Screenshot 2026-05-01.png"), "Screenshot.*is not named like"),
    "copy": (lambda path: with_stray(path, "IMG_10 (1).PNG"), r"\(1\).PNG: is not named like"),
    "twice": (lambda path: with_stray(path, "img_10.jpg"), "has the number of"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_input_is_named_with_its_cause(tmp_path, name):
    make, cause = BAD[name]
    with pytest.raises(GraphmodError, match=f"{name}.*{cause}"):
        graphmod.detect(make(tmp_path / name))


def test_paths_that_are_not_utf_8_work_too(tmp_path, dataset):
    folder = tmp_path / "donn\udce9es"
    shutil.copytree(dataset / "still/a", folder / "caf\udce9")
    done = command("detect", folder, "-o", folder / "r\udce9sultat", "--summary", "--coco", "--overlay")
    assert (done.returncode, complaints(done.stderr)) == (0, [])
    assert "caf\ufffd: 24 frames" in done.stdout
    shutil.copytree(dataset / "still/b", folder / "b")
    metrics = graphmod.run(folder, folder / "r\udce9sultat", ray="off", **QUICK).metrics
    assert metrics == graphmod.evaluate_masks(folder, folder / "r\udce9sultat/masks")
    assert set(metrics["videos"]) == {"b", "caf\ufffd"}


def test_a_dataset_saved_by_other_tools_scores_the_same(own_dataset, finished):
    """Masks as 0/1, palette and RGB, and temporal ROIs as Windows saves them."""
    for at, video in enumerate(own_dataset.glob("*/*")):
        (video / "TemporalROI.TXT").write_text("\ufefffirst;last\r\n1;24\r\n\r\n", newline="")
        save(video / "roi.BMP", np.ones((96, 128), bool))
        for path in (video / "groundtruth").iterdir():
            mask = Image.fromarray(load(path) // 255 if at == 0 else load(path))
            mask.convert(["L", "P", "RGB", "RGBA"][at]).save(path)
    assert graphmod.evaluate_masks(own_dataset, finished.masks) == finished.metrics


def test_every_spelling_of_a_region_gives_the_same_masks(tmp_path, clean):
    inside = np.broadcast_to(np.arange(160) < 80, (120, 160))
    texts = {
        "a.csv": "\ufeffGate 2\r\nX;Y\r\n\r\n0;0\r\n79;0\r\n79;119\r\n0;119\r\n",
        "a.TXT": "(0, 0)\t(79, 0)\t(79, 119)\t(0, 119)",
        "a.json": "\ufeff[[0, 0], [79, 0], [79, 119], [0, 119]]\r\n",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text, newline="")
    painted = np.dstack([np.full((120, 160, 3), 255), 255 * inside]).astype(np.uint8)
    images = {"unit.png": inside.astype(np.uint8), "bits.BMP": inside, "layer.png": painted}
    video = write_video(tmp_path / "a.mp4", FRAMES)
    for path in [*(tmp_path / name for name in texts), *(save(tmp_path / name, images[name]) for name in images)]:
        found = masks(video, output=tmp_path / "out", outputs=(), roi=path)
        assert not found[:, :, 80:].any(), path.name
        assert f_measure(found, clean * inside) > 0.9, path.name
