import numpy as np

from graphmod.motion.clip import Motion
from graphmod.motion.cues import Cues
from graphmod.motion.filtering import filtered
from graphmod.motion.planes import PLANES


def flickering(busy):
    """40 frames in which a square moves 2 pixels a frame, and the proposer misses it in frames 15 and 16."""
    flow = np.broadcast_to(np.float32([2, 0]), (32, 128, 2)).copy()
    cues = Cues(np.zeros((32, 128, len(PLANES)), np.int8), flow, np.eye(3), 1, np.empty(0), busy)
    truth = np.zeros((40, 32, 128), bool)
    for at in range(40):
        truth[at, 8:24, 5 + 2 * at : 21 + 2 * at] = True
    logits = np.where(truth, np.float32(4), np.float32(-4))
    logits[15:17] = -4
    return truth, logits, np.array([one.logits for one in filtered(Motion(cues, own, np.empty(0)) for own in logits)])


def test_a_missed_object_is_filled_in_where_the_flow_takes_it():
    truth, _, steadied = flickering(busy=True)
    np.testing.assert_array_equal(steadied > 0, truth)


def test_calm_frames_are_left_as_they_are():
    _, logits, steadied = flickering(busy=False)
    np.testing.assert_array_equal(steadied, logits)
