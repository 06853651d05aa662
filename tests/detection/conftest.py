"""One video with a pause in its timestamps, and all of its outputs."""

import pytest

import graphmod
from graphmod.detection.outputs import OUTPUTS
from tests.helpers import walker, write_video

STAMPS = [40 * at + 700 * (at >= 30) for at in range(90)]
"""Milliseconds."""


@pytest.fixture(scope="package")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("in") / "clip.mp4", walker()[0], stamps=STAMPS)


@pytest.fixture(scope="package")
def found(clip, tmp_path_factory):
    return graphmod.detect(clip, tmp_path_factory.mktemp("out"), outputs=OUTPUTS)
