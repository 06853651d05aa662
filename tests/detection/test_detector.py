"""Frames that are pushed, or that come from an iterator."""

from itertools import count, islice

import numpy as np
import pytest

import graphmod
from graphmod import GraphmodError
from tests.helpers import f_measure, walker


def test_an_endless_stream_is_answered_within_its_delay():
    (frames, truth), buffer, read = walker(), np.empty((120, 160, 3), np.uint8), []

    def camera():
        for index in count():
            read.append(index)
            buffer[:] = frames[index % 90]
            yield buffer

    answers = [(frame, read[-1]) for frame in islice(graphmod.detect(camera()), 180)]
    assert [frame.index for frame, _ in answers] == list(range(180))
    assert max(latest - frame.index for frame, latest in answers) <= 51
    assert f_measure([frame.mask for frame, _ in answers], np.tile(truth, (2, 1, 1))) > 0.8
    assert [len(list(graphmod.detect(iter(frames[:n])))) for n in (0, 1, 33)] == [0, 1, 33]


@pytest.mark.parametrize(
    "ending", [None, np.zeros((9, 9)), ConnectionError("camera unplugged")], ids=["None", "size", "error"]
)
def test_a_stream_that_fails_still_delivers_the_frames_read(ending):
    def camera():
        yield from walker()[0][30:40]
        if isinstance(ending, Exception):
            raise ending
        yield ending

    delivered = []
    with pytest.raises((GraphmodError, ConnectionError), match=r"frame 11|unplugged"):
        delivered.extend(frame.index for frame in graphmod.detect(camera()))
    assert delivered == list(range(10))


def test_pushed_frames_give_the_objects_and_events_of_the_whole_video():
    frames = np.concatenate([walker()[0]] * 2)
    detector, times = graphmod.Detector(lines="80,0 80,119"), 100 + np.arange(180) / 25
    steps = [*map(detector.push, frames, times), detector.close()]
    pushed, whole = [frame for step in steps for frame in step.frames], graphmod.detect(frames).videos["video"]
    assert [(frame.index, frame.time) for frame in pushed] == list(enumerate(times))
    assert f_measure([frame.mask for frame in pushed], [frame.mask for frame in whole]) > 0.9
    assert [{track for frame in half for track in frame.track_ids} for half in (pushed[:90], pushed[90:])] == [{1}, {2}]
    tracks = [track for step in steps for track in step.tracks]
    assert [(track.id, [one.direction for one in track.crossings]) for track in tracks] == [
        (1, ["forward"]),
        (2, ["forward"]),
    ]
    ended = [(at, event) for at, step in enumerate(steps) for event in step.events]
    assert [at < 180 for at, _ in ended] == [True, False]
    np.testing.assert_allclose(
        [(e.start, e.end) for _, e in ended], [(100 + e.start, 100 + e.end) for e in whole.events], atol=0.1
    )


@pytest.mark.parametrize("fps", [10, 25])
def test_a_stream_with_a_short_delay_tells_of_its_event_while_it_goes_on(fps):
    (frames, truth), read, told = walker(), [], []
    camera = (read.append(at) or frames[at] for at in range(90))
    results = graphmod.detect(camera, fps=fps, max_delay=0.5, on_event=lambda notice: told.append((notice, read[-1])))
    assert max(read[-1] - frame.index for frame in results) == int(0.5 * fps)
    ((start, told_at), (end, _)), (first, last) = told, np.flatnonzero(truth.any((1, 2)))[[0, -1]]
    assert (start.kind, start.number, end.kind, end.number) == ("start", 1, "end", 1)
    assert told_at - first < fps
    assert (end.event.first, end.event.last) == pytest.approx((first, last), abs=fps / 2)
    assert graphmod.Detector(fps=fps, max_delay=0.5).delay == int(0.5 * fps) / fps


def test_a_refused_frame_changes_nothing_and_a_closed_detector_takes_none():
    detector, frame = graphmod.Detector(), walker()[0][0]
    assert graphmod.Detector().close() == detector.push(frame, 5)
    for given, time, cause in (
        (frame, 5, "must come after"),
        (frame, np.nan, "must come after"),
        (frame[1:], 6, "160x119"),
    ):
        with pytest.raises(GraphmodError, match=cause):
            detector.push(given, time)
    detector.push(frame, 6)
    assert [(frame.time, frame.end) for frame in detector.close().frames] == [(5, 6), (6, 7)]
    with pytest.raises(GraphmodError, match="has been closed"):
        detector.push(frame, 7)


def test_an_endless_stream_stops_at_the_end_time():
    frames = graphmod.detect((walker()[0][0, :64, :64] for _ in count()), start=0.2, end=0.4)
    assert [frame.index for frame in frames] == [5, 6, 7, 8, 9]
