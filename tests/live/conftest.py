"""Cameras on loopback: a real RTSP server with a password, and an HTTP server."""

import io
import json
import socket
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import numpy as np
import pytest
from PIL import Image

from tests.conftest import needs
from tests.helpers import ROOT, free_port, until, walker

PASSWORD = "s3cr#t@w0rd"
RATE = 10


class Scene:
    """A still view. While `is_busy`, a block walks to and fro in it."""

    is_busy = False

    def __init__(self):
        self.shown = 0

    def next_frame(self):
        self.shown += 1
        walking = 22 + abs(self.shown % 56 - 28)
        return walker()[0][walking if self.is_busy else self.shown % 10]


class RtspCamera(Scene):
    """It sends H.264, and G.711 sound, through mediamtx."""

    def __init__(self, program, folder):
        super().__init__()
        self._port, self._command = free_port(), [program, folder / "mediamtx.yml"]
        self.address = f"rtsp://admin:{PASSWORD}@127.0.0.1:{self._port}/door"
        users = [
            {"user": "any", "permissions": [{"action": "publish"}]},
            {"user": "admin", "pass": PASSWORD, "permissions": [{"action": "read"}]},
        ]
        settings = dict.fromkeys(("rtmp", "hls", "webrtc", "srt", "api", "metrics", "pprof", "playback"), False)
        settings |= {"rtspAddress": f"127.0.0.1:{self._port}", "rtspTransports": ["tcp"], "readTimeout": "60s"}
        self._command[1].write_text(json.dumps(settings | {"authInternalUsers": users, "paths": {"door": {}}}))

    def start(self):
        self._server = subprocess.Popen(self._command, stdout=subprocess.DEVNULL, cwd=self._command[1].parent)
        until(self._is_listening)
        self._sender, shown = threading.Thread(target=self._send), self.shown
        self._sender.start()
        until(lambda: self.shown > shown + 1)

    def kill(self):
        self._server.kill()
        self._server.wait()
        self._sender.join()

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0

    def _send(self):
        address = f"rtsp://127.0.0.1:{self._port}/door"
        with suppress(av.FFmpegError), av.open(address, "w", "rtsp", {"rtsp_transport": "tcp"}) as out:
            video = out.add_stream("libx264", RATE, {"tune": "zerolatency", "preset": "veryfast", "g": "5"})
            audio, began, sent = out.add_stream("pcm_alaw", 8000, layout="mono"), time.monotonic(), 0
            video.height, video.width = 120, 160
            while self._server.poll() is None:
                out.mux(video.encode(av.VideoFrame.from_ndarray(self.next_frame(), "rgb24")))
                sound = av.AudioFrame.from_ndarray(np.sin(np.arange(800, dtype=np.float32))[None] / 2, "fltp", "mono")
                sound.sample_rate, sound.pts, sent = 8000, 800 * sent, sent + 1
                out.mux(audio.encode(sound))
                time.sleep(max(0, began + sent / RATE - time.monotonic()))


@pytest.fixture
def rtsp(tmp_path_factory):
    program = ROOT / ".venv-rtsp/bin/mediamtx"
    needs(program.exists(), "run `make rtsp-server`")
    camera = RtspCamera(program, tmp_path_factory.mktemp("rtsp"))
    camera.start()
    yield camera
    camera.kill()


@pytest.fixture
def http():
    """It serves its `files`, and its `scene` as Motion JPEG at /live."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            data = server.files.get(self.path)
            self.send_response(200 if data or self.path == "/live" else 404)
            self.send_header(
                *("Content-Length", len(data)) if data else ("Content-Type", "multipart/x-mixed-replace;boundary=b")
            )
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.write(data or b"")
                while self.path == "/live" and not closed.wait(1 / RATE):
                    Image.fromarray(server.scene.next_frame()).save(jpeg := io.BytesIO(), "JPEG", quality=90)
                    head = f"--b\r\nContent-Type: image/jpeg\r\nContent-Length: {jpeg.tell()}\r\n\r\n"
                    self.wfile.write(head.encode() + jpeg.getvalue() + b"\r\n")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.scene, closed = {}, Scene(), threading.Event()
        server.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        closed.set()
        server.shutdown()
