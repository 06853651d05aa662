"""Each step waits for the one before, so a slow machine only takes longer."""

import csv
import json
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime

import av
import pytest

import graphmod
from graphmod import GraphmodError, IncompleteError
from graphmod.video import feed
from graphmod.video.addresses import Address
from tests.helpers import contents, until, walker, write_video
from tests.live.conftest import PASSWORD


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def frames_in(clip):
    with av.open(clip) as movie:
        return len(list(movie.decode(video=0)))


def wait_for_background(out):
    """Until a camera has settled some frames of its empty scene."""
    until(lambda: len(list(out.glob("masks/*/*/*.png"))) >= 12)


@contextmanager
def watching(*arguments, **options):
    stop = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        try:
            yield thread.submit(graphmod.watch, *arguments, stop=stop, **options)
        finally:
            stop.set()


def test_a_camera_that_dies_in_mid_event_comes_back_and_a_signal_leaves_whole_files(rtsp, tmp_path):
    out, printed, began = tmp_path / "out", tmp_path / "printed", datetime.now(UTC)
    wrong = rtsp.address.replace(PASSWORD, f"not-{PASSWORD}")
    flags = ["-o", out, "--json", "--clips", "--masks", "--before", "0.5", "--merge-gap", "1m"]

    def lines():
        return [json.loads(line) for line in printed.read_text().splitlines(True) if line.endswith("\n")]

    command = [sys.executable, "-m", "graphmod", "detect", rtsp.address, wrong, *flags]
    with printed.open("w") as file, subprocess.Popen(command, stdout=file, stderr=subprocess.PIPE, text=True) as run:
        try:
            wait_for_background(out)
            rtsp.is_busy = True
            until(lines)
            rtsp.kill()
            until(lambda: rows(out / "events.csv"))
            rtsp.start()
            until(lambda: len(lines()) == 3)
            run.send_signal(signal.SIGTERM)
            errors = run.communicate(timeout=120)[1]
        finally:
            run.kill()
    assert [(line["type"], line["event"]) for line in lines()] == [("start", 1), ("end", 1), ("start", 2), ("end", 2)]
    first, second = events = rows(out / "events.csv")
    assert [float(one["end_seconds"]) for one in events] == pytest.approx(
        [x["end_seconds"] for x in lines()[1::2]], abs=0.001
    )
    assert began < datetime.fromisoformat(first["time_of_day"]) < datetime.fromisoformat(second["time_of_day"])
    assert len(rows(out / "tracks.csv")) >= 2
    folder = out / "videos" / first["video"]
    gap = rows(folder / "gaps.csv")[0]
    assert (
        float(first["start_seconds"])
        < float(gap["start_seconds"])
        < float(gap["end_seconds"])
        <= float(second["start_seconds"]) + 1
    )
    for event in events:
        assert frames_in(folder / f"clips/event-000{event['event']}.mp4") >= int(event["last_frame"]) - int(
            event["first_frame"]
        )
    with av.open(folder / "clips/event-0001.mp4") as movie:
        assert max(abs(sound.to_ndarray()).max() for sound in movie.decode(audio=0)) > 0.2
    assert run.returncode == 1
    assert "401 Unauthorized" in errors
    assert errors.splitlines()[-1].startswith("error: rtsp://127.0.0.1:")
    assert "w0rd" not in errors + printed.read_text() + repr(contents(out))


def test_a_file_at_an_address_is_read_once_and_gives_the_files_events(http, tmp_path):
    clip = write_video(tmp_path / "a.mp4", walker()[0], options={"crf": "10"})  # Too large for FFmpeg's buffer.
    http.files["/a.mp4"], told, out = clip.read_bytes(), [], tmp_path / "out"
    (expected,) = graphmod.detect(clip, out, outputs=(), on_event=told.append).videos["a"].events
    options = {"outputs": ["clips"], "lines": "door=80,0 80,119", "before": 0.2, "after": 0.4, "on_event": told.append}
    ((name, video),) = graphmod.watch(f"{http.address}/a.mp4", out, **options).items()
    (event,) = video.events
    assert (video.frames, video.dropped, video.counts) == (90, 0, {"door": {"forward": 1, "backward": 0}})
    assert (event.start, event.end) == pytest.approx((expected.start, expected.end), abs=0.5)
    assert [(one.video, one.kind) for one in told] == [("a", "start"), ("a", "end"), (name, "start"), (name, "end")]
    assert (
        0
        <= frames_in(out / "videos" / name / "clips/event-0001.mp4") - round(25 * (event.end - event.start + 0.6))
        <= 3
    )
    assert [row["video"] for row in rows(out / "events.csv")] == [name, "a"]
    assert not (out / "masks").exists()


def test_motion_jpeg_gets_clips_and_a_listener_that_fails_loses_no_event(http, tmp_path):
    with watching(f"{http.address}/live", tmp_path, outputs=["masks", "clips"], on_event=lambda _: 1 / 0) as result:
        wait_for_background(tmp_path)
        http.scene.is_busy = True
        with pytest.raises(ZeroDivisionError):
            result.result(120)
    event = rows(tmp_path / "events.csv")[0]
    assert frames_in(tmp_path / "videos" / event["video"] / "clips/event-0001.mp4") > 0


def test_frames_that_nobody_has_time_for_are_dropped_and_counted(http, monkeypatch):
    monkeypatch.setattr(feed, "BACKLOG", 0.25)
    source = feed.Feed(Address.of(f"{http.address}/live"), record=False)
    source.start()
    until(lambda: source.dropped >= 3)
    source.stop()
    connected, *shots = (item for item in iter(lambda: source.take(0), None) if not isinstance(item, feed.Lost))
    assert connected.time < shots[0].time <= shots[-1].time <= shots[0].time + 0.25


def test_a_dead_address_ends_at_the_end_time_and_says_why(http, tmp_path, monkeypatch):
    monkeypatch.setattr("graphmod.detection.camera.BACKLOG", 0)
    with pytest.raises(IncompleteError, match=r"^http://127\.0\.0\.1:\d+/gone: gave no picture: .*404"):
        graphmod.watch(f"{http.address}/gone?password=hunter2", tmp_path, end=0.1)
    assert "hunter2" not in repr(contents(tmp_path))


@pytest.mark.parametrize("options", [{"outputs": ["overlay"]}, {"fps": 5}])
def test_what_cannot_apply_to_a_camera_is_refused(http, tmp_path, options):
    with pytest.raises(GraphmodError, match="no effect on a live address"):
        graphmod.watch(f"{http.address}/live", tmp_path, **options)
    with pytest.raises(GraphmodError, match="give files to a command of their own"):
        graphmod.watch([f"{http.address}/live", "a.mp4"], tmp_path)
