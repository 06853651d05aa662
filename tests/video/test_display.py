"""Frames are read as players show them, and what is written looks like what came in."""

from fractions import Fraction

import av
import numpy as np
import pytest

from graphmod.video.files import FileFrames
from graphmod.video.former import flipped_axis
from graphmod.video.movie import write_movie
from graphmod.video.timeline import Display

PICTURE = np.kron([[[200, 30, 30], [30, 200, 30]], [[30, 30, 200], [120, 120, 120]]], np.ones((16, 24, 1))).astype(
    np.uint8
)


def first_frame(path):
    source = FileFrames(path)
    timeline = source.scan()
    return timeline, next(source.read(timeline, [0])).astype(int)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_every_display_matrix(tmp_path, turns, mirrored):
    with av.open(str(path := tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("libx264", 25, width=48, height=32)
        stream.set_display_rotation(90 * turns, hflip=mirrored)
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(PICTURE, "rgb24")), *stream.encode()])
    timeline, frame = first_frame(path)
    shown = np.rot90(PICTURE, turns)[:, :: -1 if mirrored else 1]
    assert np.abs(frame - shown).mean() < 8
    with av.open(path) as container:  # As version 1 read it.
        former = np.rot90(PICTURE, round(next(container.decode()).rotation / 90))
    axis = flipped_axis(timeline)
    np.testing.assert_array_equal(former if axis is None else np.flip(former, axis), shown)


def test_a_movie_keeps_shape_colours_and_lengths_but_not_pauses(tmp_path):
    timed = [(PICTURE, 0, 0.04), (PICTURE, 30_000, 30_000.04), (PICTURE, 30_000.04, 30_001)]
    write_movie(path := tmp_path / "a.mp4", timed, 25, Display(pixel_aspect=(4, 3), primaries=9, transfer=18))
    with av.open(path) as container:
        stream = container.streams.video[0]
        codec = stream.codec_context
        assert (stream.sample_aspect_ratio, container.duration) == (Fraction(4, 3), 1_040_000)
        assert (codec.colorspace, codec.color_range, codec.color_primaries, codec.color_trc) == (1, 1, 9, 18)
    timeline, frame = first_frame(path)
    assert (timeline.count, timeline.damage, timeline.display) == (3, (), Display((), (4, 3), 9, 18))
    assert np.abs(frame - PICTURE)[4:12, 4:20].max() <= 6


def test_ycgco_colours(tmp_path):
    red, green, blue = np.moveaxis(PICTURE.astype(float), 2, 0)
    planes = [(red + 2 * green + blue) / 4, (2 * green - red - blue) / 4 + 128, (red - blue) / 2 + 128]
    frame = av.VideoFrame.from_ndarray(np.array(planes).round().astype(np.uint8), "yuv444p")
    with av.open(str(path := tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 25, width=48, height=32, pix_fmt="yuv444p")
        frame.colorspace = stream.codec_context.colorspace = 8
        frame.color_range = stream.codec_context.color_range = 2
        container.mux([*stream.encode(frame), *stream.encode()])
    assert np.abs(first_frame(path)[1] - PICTURE).max() <= 4
