"""The two pretrained networks of the `sam` segmenter, on batches of uint8 RGB images."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch

from graphmod.device import fast_dtype
from graphmod.errors import GraphmodError, import_extra

DETECTOR = "facebook/detr-resnet-50"
SAM = "facebook/sam2.1-hiera-tiny"
REVISIONS = {DETECTOR: "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b", SAM: "de431c4043854a71d8101e17995dfe596bf101a5"}
"""The commits on Hugging Face that the default models are loaded at, so that an upload there changes no result."""
_MEAN, _DEVIATION = np.array([(0.485, 0.456, 0.406), (0.229, 0.224, 0.225)], np.float32)
"""ImageNet's, per RGB channel, which SAM 2 was trained with."""


class Detection(NamedTuple):
    box: np.ndarray
    """Floats, in pixels: left, top, right, bottom."""
    score: float
    name: str


def _load(kind: str, name: str, **options: Any) -> Any:
    """A model or processor from Hugging Face or a folder."""
    transformers = import_extra("transformers", "accurate")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        revision = REVISIONS.get(name, "main")
        return getattr(transformers, kind).from_pretrained(name, revision=revision, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        raise GraphmodError(f"{name}: cannot load the model: {str(error).strip().splitlines()[0]}") from error


def _model(kind: str, name: str, device: torch.device) -> Any:
    return _load(kind, name, use_safetensors=True).to(device, fast_dtype(device)).eval()


def class_names(detector: str = DETECTOR) -> set[str]:
    """What a detector can name, in lower case."""
    return {name.lower() for name in _load("AutoConfig", detector).id2label.values()} - {"n/a"}


class BoxDetector:
    """Any object detector that transformers can load."""

    def __init__(self, name: str, device: torch.device, pixels: int) -> None:
        self._model, self._pixels = _model("AutoModelForObjectDetection", name, device), pixels
        self._model.to(memory_format=torch.channels_last)
        self._processor = _load("AutoImageProcessor", name)

    @torch.inference_mode()
    def __call__(self, images: Sequence[np.ndarray], threshold: float) -> list[list[Detection]]:
        """Images share one size. They are scaled to about `pixels`, unless the detector has a fixed input size."""
        height, width = images[0].shape[:2]
        scale, options = (self._pixels / (height * width)) ** 0.5, {}
        if self._processor.size.get("shortest_edge"):
            size = tuple(max(32, 32 * round(side * scale / 32)) for side in (width, height))
            how = cv2.INTER_CUBIC if scale > 1 else cv2.INTER_AREA
            images, options = [cv2.resize(image, size, interpolation=how) for image in images], {"do_resize": False}
        pixels = self._processor(images=list(images), return_tensors="pt", **options)["pixel_values"]
        output = self._model(pixel_values=pixels.to(self._model.device, self._model.dtype))
        output.logits, output.pred_boxes = output.logits.float().cpu(), output.pred_boxes.float().cpu()
        found = self._processor.post_process_object_detection(output, threshold, [(height, width)] * len(images))
        names = self._model.config.id2label
        columns = ((one["boxes"].numpy(), one["scores"].tolist(), one["labels"].tolist()) for one in found)
        return [list(map(Detection, boxes, scores, map(names.get, labels))) for boxes, scores, labels in columns]


class Sam:
    """SAM 2 at any square input size. It was trained at 1024 pixels, which costs far more and adds little."""

    def __init__(self, name: str, device: torch.device) -> None:
        self._model = _model("Sam2Model", name, device)

    @torch.inference_mode()
    def __call__(self, images: Sequence[np.ndarray], boxes: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
        """For boxes (images, boxes, 4) in 0..1: logits (images, boxes, side / 4, side / 4) and predicted IoUs."""
        model, prompts = self._model, self._model.prompt_encoder
        model.backbone_feature_sizes = [[side // stride] * 2 for stride in (4, 8, 16)]
        prompts.input_image_size, prompts.image_embedding_size = side, (side // 16, side // 16)
        how = cv2.INTER_AREA if min(images[0].shape[:2]) > side else cv2.INTER_CUBIC
        scaled = [cv2.resize(image, (side, side), interpolation=how) for image in images]
        pixels = (np.stack(scaled) / np.float32(255) - _MEAN) / _DEVIATION
        output = model(
            pixel_values=torch.from_numpy(pixels).permute(0, 3, 1, 2).to(model.device, model.dtype),
            input_boxes=torch.from_numpy(boxes * side).float().to(model.device),
            multimask_output=False,
        )
        return output.pred_masks[:, :, 0].float().cpu().numpy(), output.iou_scores[:, :, 0].float().cpu().numpy()
