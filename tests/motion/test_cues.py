import numpy as np
import pytest

from graphmod.motion.background import find_backgrounds
from graphmod.motion.cues import CueMaker, Spacing
from graphmod.motion.planes import Plane
from graphmod.synthetic.scene import Scene
from tests.motion.helpers import motions_of, picture


def test_cues_do_not_depend_on_where_a_chunk_starts():
    scene = Scene(4, ("pan", "shake"), 80, (96, 128))
    whole, part = motions_of(scene, range(80)), motions_of(scene, range(35, 47))
    for index in (35, 40, 46):
        np.testing.assert_array_equal(whole[index].cues.planes, part[index - 35].cues.planes)


def sliding(times, rate):
    """The cues of the middle frame, in which a patch slides right at 30 pixels a second."""
    frames = [picture(1) for _ in times]
    for frame, time in zip(frames, times, strict=True):
        left = round(45 + 30 * np.clip(time - times[len(times) // 2], -1.2, 1.2))
        frame[30:70, left : left + 40] = picture(2)[:40, :40]
    maker = CueMaker(
        frames.__getitem__, times.__getitem__, range(len(times)), find_backgrounds([picture(1)]), Spacing(rate)
    )
    return maker(len(times) // 2)


@pytest.mark.parametrize("rate", [7.5, 15, 30, 60, 120])
def test_the_flow_gives_the_true_speed_at_any_frame_rate(rate):
    cues = sliding(np.arange(41) / rate, rate)
    assert np.median(cues.flow[38:62, 53:77, 0]) / cues.step * rate == pytest.approx(30, rel=0.2)


def test_no_cue_looks_across_a_pause_in_the_recording():
    cues = sliding(np.arange(41) / 30 + 600 * (np.arange(41) > 20), 30)
    np.testing.assert_array_equal(cues.planes[..., Plane.after], cues.planes[..., Plane.before])
    assert np.median(cues.flow[38:62, 53:77, 0]) == pytest.approx(1, rel=0.2)
