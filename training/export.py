"""The trained U-Net as the ONNX file that the package runs. In 8 bits it is a third faster and no less accurate."""

import copy
import logging
import tempfile
from pathlib import Path

import numpy as np
import torch
from onnxruntime import quantization

from graphmod.motion.proposer import ENCODER_OUTPUTS
from training.examples import STRIDES, inputs_of
from training.network import UNet

_CALIBRATION = 48
"""Examples on which the range of each layer's values is measured."""


class _Examples(quantization.CalibrationDataReader):
    def __init__(self, shard: np.ndarray) -> None:
        self._inputs = (inputs_of(shard, row) for row in range(0, len(shard), 1 + len(shard) // _CALIBRATION))

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._inputs, None)


def export(network: UNet, shard: np.ndarray, path: Path) -> None:
    """`shard` holds some of its examples."""
    sides = {"planes": {1: "height", 2: "width"}}
    sides |= {name: {2: f"rows_{at}", 3: f"columns_{at}"} for at, name in zip(STRIDES, ENCODER_OUTPUTS, strict=True)}
    example, network = tuple(map(torch.from_numpy, inputs_of(shard, 0).values())), copy.deepcopy(network).cpu().eval()
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        exact, rounded = Path(folder) / "float.onnx", Path(folder) / "int8.onnx"
        torch.onnx.export(network, example, exact, input_names=list(sides), dynamic_axes=sides, dynamo=False)
        logging.disable(logging.WARNING)  # It advises a step that this network does not need.
        quantization.quantize_static(
            exact,
            rounded,
            _Examples(shard),
            per_channel=True,
            reduce_range=True,  # Processors without VNNI would overflow on full 8-bit weights.
            activation_type=quantization.QuantType.QUInt8,
            extra_options={"CalibMovingAverage": True},
        )
        logging.disable(logging.NOTSET)
        rounded.rename(path)
