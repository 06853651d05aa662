import threading

import pytest

import graphmod
from tests.helpers import walker, write_video
from tests.live.conftest import http  # noqa: F401


def test_cameras_on_actors_do_not_wait_for_a_dead_one(cluster, http, tmp_path):  # noqa: F811
    http.files["/a.mkv"], stop = write_video(tmp_path / "a.mkv", walker()[0]).read_bytes(), threading.Event()
    addresses = [f"{http.address}/gone", f"{http.address}/a.mkv"]
    options = {"ray": cluster.address, "stop": stop, "on_event": lambda notice: notice.kind == "end" and stop.set()}
    with pytest.raises(graphmod.IncompleteError, match="gone: gave no picture") as caught:
        graphmod.watch(addresses, tmp_path / "out", **options)
    assert [len(video.events) for video in caught.value.result.values()] == [0, 1]
