"""The papers' segmenter: a detectron2 instance segmentation network, with the authors' filters."""

import warnings
from collections.abc import Collection, Iterator, Sequence
from importlib import import_module
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml

from graphmod.device import in_fitting_batches, pick_device
from graphmod.errors import GraphmodError, reading
from graphmod.instances import Instance
from graphmod.motion.clip import Clip
from graphmod.segment.checkpoints import load_weights

STILL_CLASSES = (
    *("traffic light", "fire hydrant", "stop sign", "parking meter", "bench", "chair", "couch", "potted plant", "bed"),
    *("dining table", "toilet", "tv", "microwave", "oven", "toaster", "sink", "refrigerator", "clock", "vase"),
)
"""The COCO classes that the authors drop."""
_R50 = "COCO-InstanceSegmentation/mask_rcnn_R_50_FPN_3x.yaml"
_CASCADE = "Misc/cascade_mask_rcnn_R_50_FPN_3x.yaml"
_RESNEST_200 = {
    "MODEL.BACKBONE.NAME": "build_resnest_fpn_backbone",
    "MODEL.RESNETS.DEPTH": 200,
    "MODEL.RESNETS.STRIDE_IN_1X1": False,
    "MODEL.RESNETS.RADIX": 2,
    "MODEL.RESNETS.DEFORM_ON_PER_STAGE": [False, True, True, True],
    "MODEL.RESNETS.DEFORM_MODULATED": True,
    "MODEL.RESNETS.DEFORM_NUM_GROUPS": 2,
    "MODEL.RESNETS.NORM": "SyncBN",
    "MODEL.FPN.NORM": "SyncBN",
    "MODEL.ROI_BOX_HEAD.NUM_CONV": 4,
    "MODEL.ROI_BOX_HEAD.NUM_FC": 1,
    "MODEL.ROI_BOX_HEAD.NORM": "SyncBN",
    "MODEL.ROI_MASK_HEAD.NUM_CONV": 8,
    "MODEL.ROI_MASK_HEAD.NORM": "SyncBN",
    "MODEL.PIXEL_MEAN": [123.68, 116.779, 103.939],
    "MODEL.PIXEL_STD": [58.393, 57.12, 57.375],
    "INPUT.FORMAT": "RGB",
    "MODEL.WEIGHTS": "https://s3.us-west-1.wasabisys.com/resnest/detectron/"
    "mask_cascade_rcnn_ResNeSt_200_FPN_dcn_syncBN_all_tricks_3x-e1901134.pth",
}
"""The ResNeSt authors' `mask_cascade_rcnn_ResNeSt_200_FPN_dcn_syncBN_all_tricks_3x`, which GraphMOS runs."""
_LEAST_SIDE = 3
"""The authors drop an instance whose box is narrower than this, in pixels."""
_LEAST_SHARE = 0.0005
"""They also drop one that covers no more than this share of the frame."""


def _detectron2(module: str) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):  # It imports pkg_resources, which warns of its own end.
            return import_module(module)
    except ImportError as error:
        raise GraphmodError(
            f"{module.partition('.')[0]} is not installed: run `make detectron2` in a clone of graphmod, "
            "then use .venv-detectron2/bin/graphmod"
        ) from error


def build_config(model: str) -> Any:
    """The detectron2 config of `r50-fpn`, `cascade-resnest200` or a YAML file."""
    config, zoo = _detectron2("detectron2.config").get_cfg(), _detectron2("detectron2.model_zoo")
    _detectron2("resnest.d2").add_resnest_config(config)
    config.MODEL.RESNETS.STRIDE_IN_1X1 = True  # The line above changes detectron2's default, which plain ResNets need.
    if model == "r50-fpn":
        config.merge_from_file(zoo.get_config_file(_R50))
        config.MODEL.WEIGHTS = zoo.get_checkpoint_url(_R50)
    elif model == "cascade-resnest200":
        config.merge_from_file(zoo.get_config_file(_CASCADE))
        config.merge_from_list([part for pair in _RESNEST_200.items() for part in pair])
    elif not Path(model).is_file():
        raise GraphmodError(f"setting segmenter_options.model = {model!r}: not r50-fpn, cascade-resnest200 or a file")
    else:
        with reading(model, "the detectron2 config", yaml.YAMLError, KeyError, AssertionError):
            config.merge_from_file(model, allow_unsafe=False)
    return config


class Detectron2Segmenter:
    def __init__(
        self,
        model: str = "r50-fpn",
        weights: str = "",
        threshold: float = 0.5,
        batch: int = 2,
        classes: Sequence[str] = (),
        drop: Sequence[str] = STILL_CLASSES,
        device: str = "auto",
    ) -> None:
        """`weights` default to the config's own, and `classes` to COCO's names if it has 80."""
        config = build_config(model)
        config.MODEL.DEVICE, config.MODEL.ROI_HEADS.SCORE_THRESH_TEST = str(pick_device(device)), threshold
        if not config.MODEL.MASK_ON:
            raise GraphmodError(f"{model}: MODEL.MASK_ON is off, so the network draws no masks")
        resnet = config.MODEL.RESNETS
        if config.MODEL.DEVICE == "cpu" and resnet.DEFORM_MODULATED and any(resnet.DEFORM_ON_PER_STAGE):
            raise GraphmodError(f"{model}: detectron2 runs its modulated deformable convolutions only on a GPU")
        count = config.MODEL.ROI_HEADS.NUM_CLASSES
        coco = _detectron2("detectron2.data").MetadataCatalog.get("coco_2017_val").thing_classes
        self._classes = list(classes or (coco if count == len(coco) else map(str, range(count))))
        if len(self._classes) != count:
            raise GraphmodError(f"setting segmenter_options.classes: {model} has {count}, not {len(self._classes)}")
        self._network = _detectron2("detectron2.modeling").build_model(config).eval()
        download = _detectron2("detectron2.utils.file_io").PathManager.get_local_path
        load_weights(self._network, weights or config.MODEL.WEIGHTS, download)
        shortest, longest = config.INPUT.MIN_SIZE_TEST, config.INPUT.MAX_SIZE_TEST
        self._resize = _detectron2("detectron2.data.transforms").ResizeShortestEdge([shortest] * 2, longest)
        self._bgr, self._batch, self._drop = config.INPUT.FORMAT == "BGR", max(1, batch), set(drop)

    def segment(self, clip: Clip) -> Iterator[list[Instance]]:
        frames = iter(clip)
        while batch := [self._prepared(frame) for frame in islice(frames, self._batch)]:
            with torch.inference_mode():
                outputs = list(chain(*in_fitting_batches(self._network, batch)))
            for found in (output["instances"].to("cpu") for output in outputs):
                named = zip(found.pred_masks.numpy(), found.scores.tolist(), found.pred_classes.tolist(), strict=True)
                instances = (Instance.from_mask(mask, score, self._classes[at]) for mask, score, at in named)
                yield [instance for instance in instances if is_kept(instance, clip.size, self._drop)]

    def _prepared(self, frame: np.ndarray) -> dict[str, Any]:
        image = frame[..., ::-1] if self._bgr else frame
        image = self._resize.get_transform(image).apply_image(image).transpose(2, 0, 1)
        return {"image": torch.from_numpy(image.astype(np.float32)), "height": frame.shape[0], "width": frame.shape[1]}


def is_kept(instance: Instance, size: tuple[int, int], drop: Collection[str] = STILL_CLASSES) -> bool:
    """The authors' filter by class and size."""
    large = min(instance.mask.shape) >= _LEAST_SIDE and instance.area > _LEAST_SHARE * size[0] * size[1]
    return large and instance.category not in drop
