"""The masks are right on footage of several kinds."""

import numpy as np
import pytest

import graphmod
from graphmod.learn import classify
from graphmod.synthetic.scene import Scene
from tests.helpers import f_measure, frames_of, walker, write_video


def test_a_rotated_4k_video_gets_upright_4k_masks_on_the_object(tmp_path):
    frames, truth = (np.repeat(np.repeat(part[30:54:2], 18, 1), 24, 2) for part in walker())
    path = write_video(tmp_path / "phone.mov", frames, rotation=-90, options={"preset": "ultrafast"})
    masks, truth = [frame.mask for frame in graphmod.detect(path)], np.rot90(truth, -1, (1, 2))
    assert {mask.shape for mask in masks} == {(3840, 2160)}
    figures = list(map(f_measure, masks, truth))
    assert np.mean(figures) > 0.85 and min(figures) > 0.5


def test_four_times_the_resolution_gives_the_same_masks_and_one_track():
    frames, truth = (part[26:66:2] for part in walker())
    small, large = (list(graphmod.detect(np.repeat(np.repeat(frames, k, 1), k, 2))) for k in (1, 4))
    shrunk = [frame.mask[2::4, 2::4] for frame in large]
    assert min(f_measure(shrunk, truth), f_measure(shrunk, [frame.mask for frame in small])) > 0.85
    assert {track for frame in large for track in frame.track_ids} == {1}


def test_after_a_scene_cut_the_object_is_found_and_the_new_view_is_not():
    frames, truth = (np.concatenate([one[20:45], two[45:70]]) for one, two in zip(walker(3), walker(8), strict=True))
    masks = np.array([frame.mask > 0 for frame in graphmod.detect(frames)])
    assert min(map(f_measure, masks[22:28], truth[22:28])) > 0.7
    assert (masks & ~truth).mean((1, 2)).max() < 0.02


def test_a_long_video_has_the_same_objects_and_ids_in_blocks_and_spans(monkeypatch):
    frames = walker()[0][10:80]
    monkeypatch.setattr("graphmod.detection.chunk.CHUNK", 16)
    whole = list(graphmod.detect(frames))
    monkeypatch.setattr(classify, "BLOCK", 10)
    monkeypatch.setattr("graphmod.detection.first_pass.SPAN", 32)
    parts = list(graphmod.detect(frames))
    assert f_measure([frame.mask for frame in parts], [frame.mask for frame in whole]) > 0.97
    assert {track for frame in parts for track in frame.track_ids} == {1}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("effect", ["night", "pan", "light"])
def test_no_events_where_nothing_moves(effect, seed):
    assert graphmod.detect(frames_of(Scene(seed, ("empty", effect)))).videos["video"].events == []


def test_pure_noise_gives_no_events():
    noise = np.random.default_rng(0).integers(0, 256, (40, 120, 160), np.uint8)
    assert graphmod.detect(noise).videos["video"].events == []
