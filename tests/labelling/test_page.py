"""The labelling page and its server."""

import subprocess
import sys

import numpy as np
import pytest
from playwright.sync_api import expect

import graphmod
from graphmod.labelling.server import make_app
from graphmod.labelling.session import Session
from graphmod.store.answers import read_answers
from graphmod.store.workspace import Workspace
from tests.helpers import walker, write_video


@pytest.fixture
def work(tmp_path):
    graphmod.detect(write_video(tmp_path / "<b>clip.mp4", walker()[0]), tmp_path / "work")
    return tmp_path / "work"


def test_labelling_in_a_browser(work, browser):
    arguments = [sys.executable, "-m", "graphmod", "label", work, "--no-browser"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as server:
        try:
            page, problems = browser.new_page(viewport={"width": 1280, "height": 800}), []
            page.on("pageerror", lambda error: problems.append(error))
            page.on("console", lambda message: message.type == "error" and problems.append(message.text))
            page.goto(server.stdout.readline().split()[1])
            view, spot = page.locator("#view"), np.argwhere(walker()[1][45]).mean(0)[::-1]

            def green(answers):
                """How green the walker's middle is in frame 46."""
                expect(view).to_have_attribute("data-answers", str(answers))
                page.locator("#scrub").fill("45")
                expect(view).to_have_attribute("data-frame", "45")
                return page.evaluate(
                    "([x, y]) => view.getContext('2d').getImageData(8 * x, 8 * y, 1, 1).data[1]", spot.tolist()
                )

            tinted = green(0)
            expect(page.locator("#videos")).to_contain_text("<b>clip")
            x, y = spot * view.bounding_box()["width"] / 160
            view.click(position={"x": x, "y": y})
            bare = green(1)
            assert abs(tinted - bare) > 15
            page.reload()
            assert green(1) == bare
            page.keyboard.press("u")
            assert green(0) == tinted
            page.keyboard.press("q")
            page.keyboard.press("m")
            expect(view).to_have_attribute("data-answers", "1")
            assert not problems
        finally:
            server.kill()
    assert [answer.label for answer in read_answers(Workspace(work).paths)] == ["moving"]


def test_the_server_admits_only_its_own_page(work):
    client, key = make_app(Session(Workspace(work)), "secret").test_client(), {"X-Token": "secret"}
    answer = {"video": 0, "node": 0, "label": "static"}
    for path in ("/", "/?token=wrong", "/state", "/state?token=secret", "/pictures/0/0"):
        assert client.get(path).status_code == 403
    assert client.post("/answer", json=answer).status_code == 403
    assert client.get("/state", headers=key | {"Host": "elsewhere.example"}).status_code == 400
    assert (
        "Access-Control-Allow-Origin"
        not in client.options("/answer", headers={"Origin": "http://elsewhere.example"}).headers
    )
    assert client.get("/pictures/0/../../graphmod.json", headers=key).status_code == 404
    for wrong in ({"node": -1}, {"video": 1}, {"label": []}):
        assert client.post("/answer", json=answer | wrong, headers=key).status_code == 400
    assert not (work / "answers.json").exists()
    assert client.post("/answer", json=answer, headers=key).json["answers"] == ["static"]
