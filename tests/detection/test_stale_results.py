"""A result is reused only while all that it depends on is the same."""

import shutil

import graphmod
from graphmod.config import resolve
from graphmod.motion import proposer
from graphmod.segment import base, networks
from graphmod.store.fingerprint import fingerprint
from tests.helpers import contents, short_clip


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
