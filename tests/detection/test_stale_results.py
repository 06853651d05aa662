"""A result is reused only while all that it depends on is the same."""

import shutil

import pytest

import graphmod
from graphmod.config import resolve
from graphmod.labelling.session import Session
from graphmod.motion import proposer
from graphmod.segment import base, networks
from graphmod.store.fingerprint import fingerprint
from graphmod.store.workspace import Workspace
from graphmod.track import stored
from tests.helpers import contents, dismiss, short_clip


def test_new_weights_make_new_nodes_and_copied_ones_do_not(tmp_path, monkeypatch):
    def tables():
        return list(contents(graphmod.detect(clip, tmp_path / "out").folder, "nodes"))

    clip = short_clip(tmp_path / "a.mp4")
    seen = [tables()]
    weights = shutil.copytree(proposer.WEIGHTS, tmp_path / "weights")
    for module in (proposer, base):
        monkeypatch.setattr(module, "WEIGHTS", weights, raising=False)
    assert tables() == seen[0]
    for pattern in ("proposer*.onnx", "*.onnx"):
        (weights / "another-network.onnx").touch()
        for path in weights.glob(pattern):
            path.write_bytes(path.read_bytes() + b"\x32\x01x")  # Sets the ONNX file's doc_string.
        assert tables() not in seen
        seen.append(tables())


def test_another_revision_of_a_downloaded_model_is_another_key(monkeypatch):
    config = resolve({"segmenter": "sam"})
    before = fingerprint(base.sources(config))
    monkeypatch.setitem(networks.REVISIONS, networks.SAM, "0" * 40)
    assert fingerprint(base.sources(config)) != before


def test_tracks_are_followed_once_for_every_output_and_command(tmp_path, monkeypatch):
    calls, follow = [], stored.follow
    monkeypatch.setattr(stored, "follow", lambda nodes: calls.append(nodes) or follow(nodes))
    for _ in range(2):
        graphmod.detect(
            tmp_path / "a.mp4" if calls else short_clip(tmp_path / "a.mp4"), tmp_path / "out", outputs=["mot", "coco"]
        )
    dismiss(Session(Workspace(tmp_path / "out")))
    graphmod.train(tmp_path / "out", tmp_path / "model")
    (nodes,) = calls
    assert nodes.size == (120, 160)
    assert nodes.times == pytest.approx((nodes.frames - 1) / 25)
