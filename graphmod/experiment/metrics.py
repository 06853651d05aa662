"""CDNet's seven metrics, per video, per category and overall."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from graphmod.video.truth import MOVING, scored

METRICS = ("recall", "specificity", "fpr", "fnr", "pwc", "precision", "f_measure")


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


def summarise(videos: Iterable[tuple[str, str, Counts]]) -> dict[str, Any]:
    """From (name, category, counts): metrics per video, their mean per category, and the mean of categories."""
    rows: dict[str, dict[str, Any]] = {}
    members = defaultdict(list)
    for name, category, counts in videos:
        rows[name] = {"category": category, **counts._asdict(), **counts.metrics()}
        members[category].append(rows[name])
    categories = {category: _mean(group) for category, group in sorted(members.items())}
    return {"videos": rows, "categories": categories, "overall": _mean(list(categories.values())) if rows else {}}


def _mean(rows: list[dict[str, Any]]) -> dict[str, float]:
    return {metric: fmean(row[metric] for row in rows) for metric in METRICS}
