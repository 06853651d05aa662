import numpy as np
import pytest

from graphmod import Instance
from graphmod.detection.events import Event, EventBuilder
from graphmod.detection.frames import FrameResult


def plain_events(times, areas, scores):
    """The rule of the manual, on a whole video at once."""
    active = np.flatnonzero(areas)
    for run in np.split(active, np.flatnonzero(times[active[1:]] - times[active[:-1] + 1] > 1) + 1):
        if (scores[run] > 0.6).any() and np.diff(times)[run].sum() >= 0.15:
            yield Event(times[run[0]], times[run[-1] + 1], run[0], run[-1], run[areas[run].argmax()], 1)


@pytest.mark.parametrize("seed", range(3))
def test_events_built_frame_by_frame_follow_the_rule(seed):
    rng, builder, events = np.random.default_rng(seed), EventBuilder(0), []
    times, scores = np.cumsum(rng.uniform(0.01, 0.2, 601)), rng.uniform(0.5, 0.7, 600)
    areas = rng.integers(1, 9, 600) * (rng.random(600) < 0.12)
    for index, (area, score) in enumerate(zip(areas, scores, strict=True)):
        objects = [Instance.from_mask(np.ones((1, area)), score)] if area else []
        events += builder.add(FrameResult(index, *times[index : index + 2], (9, 9), objects, np.ones(len(objects))))
    assert events + builder.close() == list(plain_events(times, areas, scores))
    assert len(events) > 5
