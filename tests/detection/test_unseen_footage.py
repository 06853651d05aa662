"""The shipped weights on real footage that never trained them. Each floor is one that a broken part would miss."""

import numpy as np
import pytest

import graphmod
from benchmarks.validation import box_f_measure, f_measure, jaccard, pixel_counts
from graphmod.video.dataset import find_videos
from tests.helpers import ROOT
from training.footage import read_boxes

EVENTS = {
    "stays": [(1, 20)],
    "sun-patch": [(2, 5)],
    "lamp": [(2, 5)],
    "rain": [(2, 5)],
    "infrared-rain": [(2, 5)],
    "clock": [],
    "whip-pan": [],
    "zoom": [],
}


@pytest.fixture(scope="module")
def scenes(shared):
    return shared.parent / "cases/scenes"


def detected(path, **options):
    (result,) = graphmod.detect(path, **options).videos.values()
    return result


def counts(path, **options):
    return pixel_counts(detected(path, **options), *find_videos([path]))


@pytest.mark.parametrize("name", EVENTS)
def test_only_objects_make_events(scenes, name):
    result = detected(scenes / f"{name}.mp4")
    np.testing.assert_allclose([(event.start, event.end) for event in result.events], EVENTS[name], atol=0.5)
    for frame in result:
        if not any(start - 0.5 < frame.time < end + 0.5 for start, end in EVENTS[name]):
            assert not frame.objects, frame.time
        elif any(start + 0.5 < frame.time < end - 0.5 for start, end in EVENTS[name]):
            assert frame.objects, frame.time


def test_an_arrival_keeps_its_mask_through_later_backgrounds(scenes, monkeypatch):
    monkeypatch.setattr("graphmod.detection.chunk.CHUNK", 64)
    monkeypatch.setattr("graphmod.detection.first_pass.SPAN", 64)
    assert all(frame.objects for frame in detected(scenes / "stays.mp4") if frame.time > 1.5)


def test_a_departure_leaves_no_ghost(scenes):
    times = [frame.time for frame in detected(scenes / "leaves-late.mp4") if frame.objects]
    assert 15 < max(times) < 18


def test_squares_of_3_to_32_pixels_are_found_at_1080p(scenes):
    found = [len(frame.objects) for frame in detected(scenes / "tiny.mp4")]
    assert np.median(found[15:45]) == 7
    assert not any(found[:14] + found[46:])


def test_a_still_camera_a_handheld_one_a_drone_and_a_tree(shared):
    assert f_measure(counts(shared / "field/CaVignal")) > 0.88
    assert jaccard(counts(shared / "davis/rollerblade")) > 0.78
    drone = shared / "drone/IR_DRONE_079.mp4"
    assert (
        box_f_measure(
            detected(drone, end=3), {at: box for at, box in read_boxes(drone.with_suffix(".csv")).items() if at < 90}
        )
        > 0.8
    )
    assert not detected(shared / "nuisance/foliage_tree_window.mp4").events


@pytest.mark.parametrize(("proposer", "before"), [("generated", 0.811), ("tuned", 0.841)])
def test_a_version_1_model_is_as_accurate_as_it_was(shared, proposer, before):
    """`before` is its F in the release that wrote it."""
    model = ROOT / "tests/released/1/model.safetensors"
    assert f_measure(counts(shared / "field/CaVignal", model=model, proposer=proposer)) > before - 0.015
