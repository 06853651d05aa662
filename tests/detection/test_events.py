import numpy as np
import pytest

from graphmod import Instance
from graphmod.detection.controls import Controls
from graphmod.detection.events import Event, EventBuilder
from graphmod.detection.frames import FrameResult


def plain_events(times, areas, scores, min_length, merge_gap):
    """The rule of the manual, on a whole video at once."""
    active = np.flatnonzero(areas)
    for run in np.split(active, np.flatnonzero(times[active[1:]] - times[active[:-1] + 1] > merge_gap) + 1):
        start, end, moving = times[run[0]], times[run[-1] + 1], np.diff(times)[run].sum()
        if (scores[run] > 0.6).any() and end - start >= (min_length or 0) and (moving >= 0.15 or min_length == 0):
            peak = {"peak_area": areas[run].max(), "score": scores[run].max(), "classes": ("cat",)}
            yield Event(start, end, run[0], run[-1], run[areas[run].argmax()], 1, **peak)


@pytest.mark.parametrize(("min_length", "merge_gap"), [(None, 1), (1, 1), (0, 0), (None, 2)])
@pytest.mark.parametrize("seed", range(3))
def test_events_built_frame_by_frame_follow_the_rule(seed, min_length, merge_gap):
    rng, events = np.random.default_rng(seed), []
    builder = EventBuilder(Controls(min_length=min_length, merge_gap=merge_gap))
    times, scores = np.cumsum(rng.uniform(0.01, 0.2, 601)), rng.uniform(0.5, 0.7, 600)
    areas = rng.integers(1, 9, 600) * (rng.random(600) < 0.12)
    for index, (area, score) in enumerate(zip(areas, scores, strict=True)):
        objects = [Instance.from_mask(np.ones((1, area)), score, "cat")] if area else []
        events += builder.add(FrameResult(index, *times[index : index + 2], (9, 9), objects, np.ones(len(objects))))
    assert events + builder.close() == list(plain_events(times, areas, scores, min_length, merge_gap))
    assert len(events) > 3
