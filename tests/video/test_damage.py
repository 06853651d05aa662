"""Video files that are cut or damaged."""

import av
import numpy as np
import pytest

from graphmod import GraphmodError
from graphmod.video.files import FileFrames
from graphmod.video.movie import write_movie
from tests.helpers import walker, write_video
from tests.video.helpers import ramp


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
