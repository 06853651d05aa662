"""The proposer's U-Net in torch, and its way to and from the ONNX file that the package runs."""

import copy
from itertools import pairwise
from pathlib import Path

import onnx
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_eval

from graphmod.motion.cues import PLANES

_WIDTHS = (16, 32, 48, 64, 64)


class Proposer(nn.Module):
    """`norm` adds batch normalisation for training. The shipped weights have it folded in."""

    def __init__(self, norm: bool = False) -> None:
        super().__init__()

        def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
            layer = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2)
            return nn.Sequential(layer, nn.BatchNorm2d(outputs) if norm else nn.Identity(), nn.ReLU(inplace=True))

        pairs = list(pairwise(_WIDTHS))
        self.stem = nn.Sequential(conv(len(PLANES), 32, 2, 2), conv(32, _WIDTHS[0], 1))
        self.down = nn.ModuleList(nn.Sequential(conv(fine, wide, 3, 2), conv(wide, wide)) for fine, wide in pairs)
        self.narrow = nn.ModuleList(nn.Conv2d(wide, fine, 1) for fine, wide in pairs)
        self.up = nn.ModuleList(conv(fine, fine) for fine, _ in pairs)
        self.head = nn.Conv2d(_WIDTHS[0], 4, 3, padding=1)

    def forward(self, planes: torch.Tensor) -> torch.Tensor:
        """Log-odds (frames, height, width) from cue planes (frames, height, width, planes) of even size."""
        levels = [self.stem(planes.to(self.head.weight.dtype).permute(0, 3, 1, 2))]
        for down in self.down:
            levels.append(down(levels[-1]))
        mixed = levels.pop()
        for narrow, up in zip(self.narrow[::-1], self.up[::-1], strict=True):
            skip = levels.pop()
            mixed = up(skip + F.interpolate(narrow(mixed), scale_factor=2.0)[..., : skip.shape[2], : skip.shape[3]])
        return F.pixel_shuffle(self.head(mixed), 2)[:, 0]


def export(network: Proposer, path: Path) -> None:
    """Write ONNX, with batch normalisation folded into the convolutions."""
    network = copy.deepcopy(network).eval()
    for block in list(network.modules()):
        if isinstance(block, nn.Sequential) and isinstance(block[1], nn.BatchNorm2d):
            block[0], block[1] = fuse_conv_bn_eval(block[0], block[1]), nn.Identity()  # type: ignore[type-var]
    example, sides = torch.zeros(1, 66, 70, len(PLANES), dtype=torch.int8), {"planes": {1: "height", 2: "width"}}
    torch.onnx.export(network, (example,), path, input_names=["planes"], dynamic_axes=sides, dynamo=False)


def restore(path: Path) -> Proposer:
    network, tensors = Proposer(), onnx.load(path).graph.initializer
    network.load_state_dict({tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor)) for tensor in tensors})
    return network
