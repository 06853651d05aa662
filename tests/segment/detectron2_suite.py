"""Runs in the environment that `make detectron2` builds. test_mask_rcnn.py starts it."""

import pickle

import numpy as np
import pytest
import safetensors.torch
import torch
from detectron2 import model_zoo
from detectron2.modeling import build_model
from detectron2.structures import BitMasks, Instances
from detectron2.utils.events import EventStorage

import graphmod
from graphmod import GraphmodError
from graphmod.segment.checkpoints import load_weights
from graphmod.segment.mask_rcnn import Detectron2Segmenter, build_config
from tests.helpers import SCENES, table

STEPS = 120
TINY = """
_BASE_: {base}
INPUT: {{MIN_SIZE_TEST: 96, FORMAT: RGB}}
MODEL:
  DEVICE: cpu
  PIXEL_STD: [60.0, 60.0, 60.0]
  BACKBONE: {{FREEZE_AT: 0}}
  RESNETS: {{DEPTH: 50, NORM: BN, STEM_OUT_CHANNELS: 16, RES2_OUT_CHANNELS: 32, WIDTH_PER_GROUP: 8,
    OUT_FEATURES: [res2, res3, res4, res5]}}
  FPN: {{IN_FEATURES: [res2, res3, res4, res5], OUT_CHANNELS: 32}}
  ANCHOR_GENERATOR: {{SIZES: [[16], [32]]}}
  RPN: {{IN_FEATURES: [p2, p3], POST_NMS_TOPK_TRAIN: 40, POST_NMS_TOPK_TEST: 40, PRE_NMS_TOPK_TRAIN: 200}}
  ROI_HEADS: {{IN_FEATURES: [p2, p3], NUM_CLASSES: 1, BATCH_SIZE_PER_IMAGE: 32}}
  ROI_BOX_HEAD: {{FC_DIM: 64}}
  ROI_MASK_HEAD: {{NUM_CONV: 1, CONV_DIM: 32}}
"""


def example(scene, index):
    frame, owners = scene.render(index)
    masks = BitMasks(
        np.array([owners == n for n in np.unique(owners)[1:] if (owners == n).sum() > 20]).reshape(-1, *scene.size)
    )
    found = Instances(
        scene.size, gt_masks=masks, gt_boxes=masks.get_bounding_boxes(), gt_classes=torch.zeros(len(masks), dtype=int)
    )
    return {"image": torch.tensor(frame).permute(2, 0, 1).float(), "instances": found}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A small Mask R-CNN that has briefly learned the test scenes' objects."""
    folder = tmp_path_factory.mktemp("tiny")
    (folder / "tiny.yaml").write_text(
        TINY.format(base=model_zoo.get_config_file("COCO-InstanceSegmentation/mask_rcnn_R_50_FPN_3x.yaml"))
    )
    torch.manual_seed(0)
    torch.set_num_threads(1)
    network, rng = build_model(build_config(str(folder / "tiny.yaml"))), np.random.default_rng(0)
    adam = torch.optim.Adam(network.parameters(), 2e-3)
    with EventStorage():
        for step in range(STEPS):
            adam.param_groups[0]["lr"] = 2e-3 * (1 - step / STEPS)
            adam.zero_grad()
            sum(network([example(scene, rng.integers(scene.count)) for scene in SCENES.values()]).values()).backward()
            adam.step()
    torch.save({"model": network.state_dict()}, folder / "tiny.pth")
    return {"model": str(folder / "tiny.yaml"), "weights": str(folder / "tiny.pth"), "classes": ["thing"]}


def test_the_paper_preset_runs_inside_ray_actors(tiny, dataset, tmp_path):
    quick = {"densities": 0.3, "repetitions": 1, "gcn": {"epochs": 5}, "splits": tmp_path / "splits.json"}
    quick["splits"].write_text('{"1": ["a", "b"], "2": ["c", "d"]}')
    result = graphmod.run(dataset, tmp_path, preset="paper", segmenter_options=tiny | {"threshold": 0.2}, **quick)
    rows = table(tmp_path / "nodes")
    assert {(row["class"], len(row["features"])) for row in rows} == {("thing", 853)}
    assert min(row["score"] for row in rows) >= 0.2
    assert np.mean([row["label"] == 1 for row in rows]) > 0.15
    assert set(result.metrics["videos"]) == set(SCENES)


def built(name):
    config = build_config(name)
    config.MODEL.DEVICE, config.MODEL.RPN.POST_NMS_TOPK_TEST = "cpu", 5
    network = build_model(config).eval()
    depth = 3 * sum(len(getattr(network.backbone.bottom_up, f"res{stage}")) for stage in range(2, 6)) + 2
    return network, depth, type(network.roi_heads).__name__


def test_mask_rcnn_builds_and_runs():
    network, *shape = built("r50-fpn")
    assert shape == [50, "StandardROIHeads"]
    with torch.inference_mode():
        assert network([{"image": torch.rand(3, 64, 64)}])[0]["instances"].has("pred_masks")


def test_the_cascade_resnest_has_deformable_convolutions_and_says_that_they_need_a_gpu():
    network, *shape = built("cascade-resnest200")
    assert shape == [200, "CascadeROIHeads"]
    assert {name.split(".")[2] for name in network.state_dict() if "conv2_offset" in name} == {"res3", "res4", "res5"}
    with pytest.raises(GraphmodError, match="only on a GPU"):
        Detectron2Segmenter("cascade-resnest200", device="cpu")


def test_a_zoo_file_loads_whole_with_the_buffers_that_old_checkpoints_hold(tiny, tmp_path):
    state = {name: tensor.numpy() for name, tensor in torch.load(tiny["weights"])["model"].items()}
    old = {"proposal_generator.anchor_generator.cell_anchors.0": np.zeros((3, 4))}
    (tmp_path / "zoo.pkl").write_bytes(pickle.dumps({"model": state | old, "__author__": "Detectron2 Model Zoo"}))
    network = build_model(build_config(tiny["model"]))
    load_weights(network, "detectron2://COCO-InstanceSegmentation/model_final.pkl", lambda _: tmp_path / "zoo.pkl")
    for name, tensor in network.state_dict().items():
        np.testing.assert_array_equal(tensor, state[name])


def test_unsafe_or_unfit_files_are_refused(tiny, tmp_path):
    safetensors.torch.save_file({"other": torch.ones(1)}, tmp_path / "other.safetensors")
    extra = {"backbone.bottom_up.res3.0.conv2_offset.weight": torch.ones(1)}
    torch.save(torch.load(tiny["weights"])["model"] | extra, tmp_path / "more.pth")
    torch.save({"model": print}, tmp_path / "code.pth")
    (tmp_path / "code.yaml").write_text("VERSION: !!python/object/apply:int [2]")
    for change, cause in (
        ({"weights": "zoo.pkl"}, "a pickle can run code"),
        ({"weights": str(tmp_path / "code.pth")}, "cannot read the weights"),
        ({"weights": str(tmp_path / "other.safetensors")}, "does not fit the config; it lacks"),
        ({"weights": str(tmp_path / "more.pth")}, "no place for: backbone.bottom_up.res3.0.conv2_offset"),
        ({"weights": ""}, "R-50.pkl: gives no weights for the detector's heads"),
        ({"model": str(tmp_path / "code.yaml")}, "cannot read the detectron2 config"),
    ):
        with pytest.raises(GraphmodError, match=cause):
            Detectron2Segmenter(**tiny | change)
