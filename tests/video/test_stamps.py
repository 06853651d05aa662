import numpy as np
import pytest

from graphmod.video.stamps import repaired_times

WRAP = 1 << 33


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        ([0, 1, 1, 3, 4, 900, 901], [0, 1, 2, 3, 4, 900, 901]),
        ([500, 501, 502, 0, 1, 2], range(6)),
        ([500, 501, 502, WRAP, WRAP + 1], range(5)),
        ([WRAP - 2, WRAP - 1, WRAP, WRAP + 1], range(4)),
        ([0, 1, 2, 70_003, 70_004, 5, 6], range(7)),
        ([0, 3, 1, 2, 6, 4, 5], range(7)),
        ([0, 1, np.nan, 3], range(4)),
    ],
    ids=["repeat and pause", "restart", "restart taken for a wrap", "wrap", "damaged", "decoding order", "missing"],
)
def test_stamps_become_the_recordings_own_times(stamps, expected):
    assert repaired_times(np.array(stamps, float), 1e-4, WRAP) == pytest.approx(np.array(expected) * 1e-4)


@pytest.mark.parametrize("stamps", [[7, 7, 7], [np.nan] * 3, [0]])
def test_stamps_that_tell_nothing(stamps):
    assert repaired_times(np.array(stamps, float), 1) is None
