"""Which of a split's solves is its winner. No test video has a say."""

from collections.abc import Sequence
from typing import Any

import numpy as np

INDUCTIVE = "inductive"
_LEAST_DEVIATION = 0.1
"""Two learners' F differs from video to video by at least this much, though a few videos may not show it."""
_STANDARD_ERRORS = 2
"""How many of them a mean gain must exceed to be believed."""


def selection_key(solve: dict[str, Any]) -> tuple[float, int]:
    """Solves are ranked by their validation F, then by how many labels they had."""
    return solve["validation_f"], solve["labels"]


def winner(solves: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The best of one split's solves, given as rows of the solves table.

    The inductive learner starts from a model that many videos have trained, and the others know only this split's.
    One of them that beats it on a few held-out videos was often just lucky, and then does far worse on the test
    videos. So it wins only if its mean gain there is clear: above 0.2 on one video, or at best 0.1 on four.
    """
    best = max(solves, key=selection_key)
    safe = max((solve for solve in solves if solve["learner"] == INDUCTIVE), key=selection_key, default=best)
    gains = np.subtract(best["held_out_f"], safe["held_out_f"])
    deviation = max(_LEAST_DEVIATION, gains.std(ddof=1) if len(gains) > 1 else 0)
    is_clear = len(gains) and gains.mean() > _STANDARD_ERRORS * deviation / len(gains) ** 0.5
    return best if is_clear else safe
