"""A camera's stamps against this machine's clock, which the tests set."""

from types import SimpleNamespace

import pytest

from graphmod.video import feed


@pytest.fixture
def arrives(monkeypatch):
    """Gives a frame's second and whether its reader is behind, from its stamp and the time at which it is read."""
    clock = feed._Clock()

    def arrive(stamp, now):
        monkeypatch.setattr(feed, "time", SimpleNamespace(time=lambda: 1000 + now))
        return round(clock.place(stamp, is_finite=False), 1), clock.is_behind()

    return arrive


def test_time_runs_on_when_stamps_restart_or_leap(arrives):
    assert [arrives(stamp, now)[0] for now, stamp in enumerate([50, 51, 0, 1, 9000, 9001])] == [0, 1, 2, 3, 4, 5]


def test_a_reader_that_lags_skips_until_it_has_caught_up(arrives):
    assert [arrives(stamp, now)[1] for stamp, now in [(0, 0), (2, 7), (3, 7.1), (6, 7.2)]] == [False, True, True, False]


def test_a_lag_that_skipping_does_not_shorten_is_forgiven(arrives):
    assert [arrives(stamp, now)[1] for stamp, now in [(0, 0), (1, 6), (2, 7), (3, 8)]] == [False, True, False, False]
