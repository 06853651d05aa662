"""From the stamps that a recorder wrote to the times at which it took its frames."""

from itertools import pairwise

import numpy as np

from graphmod.video.timeline import spread

_MOST_REORDERED = 16
"""Stamps that are out of order by up to this many frames were stored in the order of decoding."""
_LONGEST_PAUSE = 30 * 24 * 3600.0
"""A longer jump, in seconds, is a clock being set."""


def repaired_times(stamps: np.ndarray, tick: float, wrap: int | None = None) -> np.ndarray | None:
    """Strictly rising seconds from 0, or None if the stamps tell nothing.

    A jump forward is a pause, and stays. Where the clock restarts, time runs on.

    Args:
        stamps: float (frames,), in the order in which the frames are shown. NaN where a frame has none.
        tick: Seconds per unit of the stamps.
        wrap: The value at which the format's clock starts again from 0. FFmpeg takes any restart for that.
    """
    known = np.flatnonzero(~np.isnan(stamps))
    if 2 * len(known) <= len(stamps) or len(distinct := np.unique(stamps[known])) < 2 or not tick:
        return None
    usual = float(np.quantile(np.diff(distinct), 0.5, method="lower"))
    stamps = np.interp(np.arange(len(stamps)), known, stamps[known])
    steps, far = np.diff(stamps), _MOST_REORDERED * usual
    for out, back in pairwise(np.flatnonzero(np.abs(steps) > far)):
        if abs(steps[out]) > far and abs(net := steps[out] + steps[back]) < far:  # Damaged stamps lie in between.
            steps[out], steps[back] = usual, net - usual
    restarts = (steps < -far) | (steps * tick > _LONGEST_PAUSE)
    if wrap:
        restarts |= (steps > far) & (np.diff(stamps % wrap) < 0)
    steps[restarts] = usual
    rising = spread(np.sort(np.append(0, np.cumsum(steps))), 2 * usual)
    return (rising - rising[0]) * tick
