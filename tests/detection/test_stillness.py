import numpy as np
import pytest

from graphmod import Instance
from graphmod.detection.controls import Controls
from graphmod.detection.events import EventBuilder
from graphmod.detection.frames import FrameResult


def events_of(scene, seconds):
    """`scene` gives each object's id and left side at a time. There are five frames a second."""
    builder, events = EventBuilder(Controls()), []
    for index in range(5 * seconds):
        shown = scene(index / 5)
        objects = [Instance.from_mask(np.ones((20, 20)), origin=(left, 0)) for left in shown.values()]
        events += builder.add(FrameResult(index, index / 5, (index + 1) / 5, (20, 400), objects, np.array(list(shown))))
    return [(event.start, event.end) for event in events + builder.close()]


def test_a_parked_car_does_not_hide_the_next_visitor():
    def scene(time):
        car = {1 if time < 62 else 3: min(100, 50 * (time - 2))} if time >= 2 and not 61 < time < 62 else {}
        return car | ({2: 50 * (time - 60)} if 60 <= time < 65 else {})

    np.testing.assert_allclose(events_of(scene, 120), [(2, 34), (60, 65)], atol=0.25)


def test_what_is_parked_from_the_start_makes_an_event_only_when_it_leaves():
    found = events_of(lambda time: {1: max(0, 50 * (time - 70))} if time < 75 else {}, 80)
    np.testing.assert_allclose(found, [(70, 75)], atol=0.25)


def test_traffic_through_the_same_places_never_counts_as_still():
    (event,) = events_of(lambda time: {int(time) + car: 100 * (time % 1) - 100 * car + 300 for car in range(3)}, 90)
    assert event == pytest.approx((0, 90))
