"""What `detect` can be given."""

import numpy as np
import pytest

import graphmod
from graphmod import IncompleteError
from tests.helpers import command, f_measure, walker


def test_one_broken_input_does_not_stop_the_rest(clip, tmp_path):
    (tmp_path / "broken.mp4").write_bytes(b"not a video")
    done = command(
        "detect", tmp_path / "broken.mp4", clip, tmp_path / "absent.mp4", "-o", tmp_path / "out", "--no-masks"
    )
    assert done.returncode == 1
    assert sorted(line.split(": ")[1] for line in done.stderr.splitlines()) == [
        str(tmp_path / n) for n in ("absent.mp4", "broken.mp4")
    ]
    assert "clip: 90 frames, 1 event" in done.stdout
    assert not list((tmp_path / "out").glob("masks/*/*")) + list((tmp_path / "out").glob("logs/*"))
    with pytest.raises(IncompleteError, match=r"broken\.mp4"):
        graphmod.detect(tmp_path / "broken.mp4")


@pytest.mark.parametrize(
    "change",
    [lambda a: a[..., 1], lambda a: a[..., 1].astype(np.uint16) * 4 + 7000, lambda a: a / 255, lambda a: list(a)],
    ids=["grey", "16-bit", "float", "list"],
)
def test_arrays(change):
    frames, truth = walker()
    result = graphmod.detect(change(frames[:, :119, :157]))
    assert f_measure([frame.mask for frame in result], truth[:, :119, :157]) > 0.8
