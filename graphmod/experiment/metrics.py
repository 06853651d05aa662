"""CDNet's seven metrics, per video, per category and overall."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from graphmod.video.truth import MOVING, scored

METRICS = ("recall", "specificity", "fpr", "fnr", "pwc", "precision", "f_measure")
DAVIS_METRICS = ("jaccard", "boundary_f")
"""These are means over frames, so they do not follow from a video's pixel counts."""


class Counts(NamedTuple):
    """Scored pixels."""

    tp: int = 0
    fp: int = 0
    fn: int = 0
    tn: int = 0

    @classmethod
    def of(cls, predicted: np.ndarray, truth: np.ndarray) -> "Counts":
        """Compare a boolean mask with a frame's truth."""
        moving, valid = truth == MOVING, scored(truth)
        tp, marked = int(np.count_nonzero(predicted & moving)), int(np.count_nonzero(predicted & valid))
        fn = int(np.count_nonzero(moving)) - tp
        return cls(tp, marked - tp, fn, int(np.count_nonzero(valid)) - marked - fn)

    def plus(self, other: "Counts") -> "Counts":
        return Counts(*(a + b for a, b in zip(self, other, strict=True)))

    def metrics(self) -> dict[str, float]:
        """The official formulas. They leave 0/0 open; here it is perfect unless something was missed."""
        tp, fp, fn, tn = self
        fpr, fnr = fp / (fp + tn or 1), fn / (tp + fn or 1)
        return {
            "recall": 1 - fnr,
            "specificity": 1 - fpr,
            "fpr": fpr,
            "fnr": fnr,
            "pwc": 100 * (fn + fp) / (sum(self) or 1),
            "precision": tp / (tp + fp) if tp + fp else float(fn == 0),
            "f_measure": 2 * tp / (2 * tp + fp + fn) if tp + fp + fn else 1.0,
        }


def summarise(videos: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    """Each video's row of metrics and `category`, their means per category, and the mean of the categories.

    A video that is marked `seen` counts in no mean. A mean is None if a video lacks its figure.
    """
    members = defaultdict(list)
    for row in (row for row in videos.values() if not row.get("seen")):
        members[row["category"]].append(row)
    categories = {category: _mean(group) for category, group in sorted(members.items())}
    return {
        "videos": dict(videos),
        "categories": categories,
        "overall": _mean([*categories.values()]) if members else {},
    }


def _mean(rows: list[dict[str, Any]]) -> dict[str, float | None]:
    columns: dict[str, list[Any]] = {metric: [row.get(metric) for row in rows] for metric in (*METRICS, *DAVIS_METRICS)}
    return {metric: None if None in values else fmean(values) for metric, values in columns.items()}
