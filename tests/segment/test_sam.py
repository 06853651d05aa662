import numpy as np
import pytest

import graphmod
from graphmod import GraphmodError, Instance
from graphmod.segment.key_frames import Segmentation
from graphmod.segment.warping import Flows, blend
from graphmod.video.images import read_mask
from tests.helpers import f_measure, walker


def test_masks_are_warped_between_key_frames():
    frames, truth = (part[38:47] for part in walker())
    first, last = (
        Segmentation(truth[at].astype(np.uint8), truth[at].astype(np.float32), [(0.9, "car")]) for at in (0, 8)
    )
    flows = Flows(list(frames))
    ahead, behind = flows.warp(first, 0, 7), flows.warp(last, 8, 1)
    for at in range(1, 8):
        (warped,) = blend(ahead[at], behind[at], np.full((120, 160), -4, np.float32)).instances()
        assert warped.category == "car"
        assert warped.iou(Instance.from_mask(truth[at])) > 0.85


def test_the_accurate_preset_names_and_outlines_real_objects(shared, tmp_path):
    highway = shared / "cdnet/baseline/highway"
    result = graphmod.detect(highway, preset="accurate", start=32, end=33, classes=["Car", "truck"])
    truth = np.array([read_mask(highway / f"groundtruth/gt{frame.index + 1:06}.png") for frame in result])
    assert f_measure(np.array([frame.mask for frame in result]) * (truth != 170), truth == 255) > 0.85
    assert {one.category for frame in result for one in frame.objects} <= {"car", "truck"}
    with pytest.raises(GraphmodError, match="has no 'lorry'"):
        graphmod.detect(highway, preset="accurate", classes=["lorry"])
