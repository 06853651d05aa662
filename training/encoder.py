"""Export the frozen appearance encoder: the stages of an ImageNet MobileNetV3 up to stride 32."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import timm
import torch
from torch import nn

from graphmod.motion.proposer import ENCODER_OUTPUTS

SOURCE = "hf-hub:timm/mobilenetv3_large_100.ra_in1k@96f46a1c52932f27492dff66c72378eb99b443a7"
_TAPS = (2, 4, 5)
"""The stages that end at strides 8, 16 and 32."""


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        network: Any = timm.create_model(SOURCE, pretrained=True)
        self.stem, self.stages = nn.Sequential(network.conv_stem, network.bn1), network.blocks[: _TAPS[-1] + 1]
        self.mean, self.std = (
            255 * torch.tensor(network.pretrained_cfg[name]).view(3, 1, 1) for name in ("mean", "std")
        )

    def forward(self, frame: torch.Tensor) -> list[torch.Tensor]:
        """The feature maps of uint8 RGB frames (frames, height, width, 3)."""
        maps = [self.stem((frame.permute(0, 3, 1, 2).float() - self.mean) / self.std)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return [maps[1 + tap] for tap in _TAPS]


def export_encoder(path: Path) -> None:
    example, sides = torch.zeros(1, 66, 70, 3, dtype=torch.uint8), {"frame": {1: "height", 2: "width"}}
    names = {"input_names": ["frame"], "output_names": list(ENCODER_OUTPUTS)}
    torch.onnx.export(Encoder().eval(), (example,), path, dynamic_axes=sides, dynamo=False, **names)  # type: ignore[arg-type]
    _store_halved(path)


def _store_halved(path: Path) -> None:
    """Store an ONNX file's large weights as float16. They are cast back once, when it loads."""
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        weights, name = onnx.numpy_helper.to_array(tensor), tensor.name
        if weights.dtype == np.float32 and weights.size > 4096:
            tensor.CopyFrom(onnx.numpy_helper.from_array(weights.astype(np.float16), f"{name}.half"))
            model.graph.node.insert(0, onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    onnx.save(model, path)
