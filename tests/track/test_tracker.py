from dataclasses import replace

import numpy as np

from graphmod.track.tracker import follow
from tests.track.helpers import nodes_of


def test_something_that_moves_more_than_its_width_keeps_its_track():
    assert set(follow(nodes_of([(frame, 28 * frame, 50) for frame in range(1, 13)]))) == {0}


def test_two_that_cross_keep_their_tracks():
    nodes = nodes_of([row for at in range(1, 40) for row in ((at, 5 * at, 50), (at, 201 - 5 * at, 53))])
    np.testing.assert_array_equal(follow(nodes), nodes.boxes[:, 1] == 53)


def test_a_track_goes_on_behind_an_obstacle_but_not_across_a_pause():
    nodes = nodes_of([(frame, 6 * frame, 50) for frame in range(1, 40) if not 20 <= frame < 26])
    assert set(follow(nodes)) == {0}
    np.testing.assert_array_equal(follow(replace(nodes, times=nodes.times + 60 * (nodes.frames > 9))), nodes.frames > 9)


def test_a_frame_every_three_seconds_is_followed_too():
    assert set(follow(nodes_of([(frame, 4 * frame, 50) for frame in (1, 2, 3, 5, 6)], rate=0.35))) == {0}
