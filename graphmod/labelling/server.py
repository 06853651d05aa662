"""The labelling page's server: on loopback, behind a token, and with no route that takes a path."""

import logging
import secrets
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Any

import flask
import waitress

from graphmod.errors import GraphmodError
from graphmod.labelling.session import Session
from graphmod.pages.render import render
from graphmod.store.answers import SIGNS
from graphmod.store.workspace import Workspace


def make_app(session: Session, token: str) -> flask.Flask:
    """The token is in the page's address, and then in a header. No cookie holds it, so no site can borrow it."""
    app, lock, nonce = flask.Flask(__name__, static_folder=None), threading.Lock(), secrets.token_urlsafe()
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=4096)

    @app.before_request
    def admit() -> None:
        request = flask.request
        given = request.args.get("token", "") if request.path == "/" else request.headers.get("X-Token", "")
        if not secrets.compare_digest(given.encode(), token.encode()):
            flask.abort(403, "Open the address that `graphmod label` printed.")

    @app.after_request
    def seal(response: flask.Response) -> flask.Response:
        sources = f"script-src 'nonce-{nonce}'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'"
        response.headers["Content-Security-Policy"] = f"default-src 'none'; {sources}; frame-ancestors 'none'"
        response.headers.update({"Referrer-Policy": "no-referrer", "Cache-Control": "no-store"})
        return response

    @app.errorhandler(GraphmodError)
    def explain(error: GraphmodError) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 500

    def index_in(given: Any, count: int) -> int:
        if type(given) is not int or not 0 <= given < count:
            flask.abort(400)
        return given

    def state(changed: int = 0) -> dict[str, Any]:
        video = flask.request.args.get("video", type=int)
        return session.state(None if video is None else index_in(video, len(session.clips))) | {"changed": changed}

    @app.get("/")
    def page() -> bytes:
        return render("label", nonce=nonce)

    @app.get("/state")
    def current() -> dict[str, Any]:
        with lock:
            return state()

    @app.get("/pictures/<int:video>/<int:window>")
    def pictures(video: int, window: int) -> flask.Response:
        return flask.jsonify(session.pictures(index_in(video, len(session.clips)), window))

    @app.get("/outlines/<int:video>/<int:window>")
    def outlines(video: int, window: int) -> flask.Response:
        with lock:
            return flask.jsonify(session.outlines(index_in(video, len(session.clips)), window))

    @app.post("/answer")
    def answer() -> dict[str, Any]:
        body = flask.request.get_json()
        if not isinstance(body, dict) or body.get("label") not in list(SIGNS):
            flask.abort(400)
        video = index_in(body.get("video"), len(session.clips))
        with lock:
            return state(
                session.answer(video, index_in(body.get("node"), len(session.clips[video].table)), body["label"])
            )

    @app.post("/undo")
    def undo() -> dict[str, Any]:
        with lock:
            return state(session.undo())

    return app


def serve(work: Path, port: int = 0, browser: bool = True) -> None:
    """Serve the page until interrupted. The workspace stays locked meanwhile."""
    with Workspace(work).locked() as workspace:
        token = secrets.token_urlsafe(24)
        app = make_app(Session(workspace), token)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        try:
            server = waitress.create_server(app, host="127.0.0.1", port=port, max_request_body_size=4096)
        except OSError as error:
            raise GraphmodError(f"port {port}: {error.strerror}") from error
        address = f"http://127.0.0.1:{server.effective_port}/?token={token}"
        print(
            f"Open {address}\nAnswers are saved as you go. Press Ctrl-C when done, then run `detect` again.", flush=True
        )
        if browser:
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        with suppress(KeyboardInterrupt):
            server.run()
