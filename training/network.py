"""The proposer's U-Net in torch."""

from itertools import pairwise

import onnx
import torch
from torch import nn
from torch.nn import functional as F

from graphmod.motion.planes import PLANES
from graphmod.motion.proposer import EMBEDDING, ENCODER_OUTPUTS, proposer_file

_WIDTHS = (16, 32, 48, 64, 64)
"""Channels at strides 2 to 32."""
_FIRST_SEEING = 2
"""The level at stride 8, from which the encoder's maps join."""


def _conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2), nn.ReLU(inplace=True))


def _branch(inputs: int, hidden: int, outputs: int, kernel: int = 1) -> nn.Sequential:
    """Two convolutions that add nothing at first, so that the network starts as good as the one that it grew from."""
    last = nn.Conv2d(hidden, outputs, 1, bias=False)
    nn.init.zeros_(last.weight)
    return nn.Sequential(_conv(inputs, hidden, kernel), last)


def _doubled(coarse: torch.Tensor, fine: torch.Tensor) -> torch.Tensor:
    return F.interpolate(coarse, scale_factor=2.0)[..., : fine.shape[2], : fine.shape[3]]


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        pairs, channels, deepest = list(pairwise(_WIDTHS)), list(ENCODER_OUTPUTS.values()), _WIDTHS[-1]
        self.stem = nn.Sequential(_conv(len(PLANES), 32, 2, 2), _conv(32, _WIDTHS[0], 1))
        self.down = nn.ModuleList(nn.Sequential(_conv(fine, wide, 3, 2), _conv(wide, wide)) for fine, wide in pairs)
        self.narrow = nn.ModuleList(nn.Conv2d(wide, fine, 1) for fine, wide in pairs)
        self.up = nn.ModuleList(_conv(fine, fine) for fine, _ in pairs)
        self.head = nn.Conv2d(_WIDTHS[0], 4, 3, padding=1)
        self.norms = nn.ModuleList(nn.BatchNorm2d(width, affine=False, momentum=0.01) for width in channels)
        seeing = zip(channels, _WIDTHS[_FIRST_SEEING:], strict=True)
        self.adapters = nn.ModuleList(_branch(inputs + width, 2 * width, width) for inputs, width in seeing)
        self.whole_frame = _branch(2 * deepest, deepest, deepest)
        self.bottom = nn.ModuleList(_branch(deepest, 2 * deepest, deepest, 3) for _ in range(2))
        self.refine = nn.ModuleList(_branch(width, width, width, 3) for width in _WIDTHS[_FIRST_SEEING:-1])
        self.looks = _branch(channels[1] + channels[2], 64, 1)
        self.embedding = nn.Conv2d(channels[1], EMBEDDING, 1, bias=False).requires_grad_(False)
        nn.init.orthogonal_(self.embedding.weight)  # A random projection keeps distances, which is all that is asked.

    def forward(self, planes: torch.Tensor, *maps: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """`Motion`'s logits and appearance from cue planes (frames, height, width, planes) and encoder maps."""
        seen = [norm(one) for norm, one in zip(self.norms, maps, strict=True)]
        levels = [self.stem(planes.permute(0, 3, 1, 2).to(maps[0].dtype))]
        for at, down in enumerate(self.down, 1 - _FIRST_SEEING):
            level = down(levels[-1])
            if at >= 0:
                shown = F.dropout2d(seen[at], 0.15, self.training)
                level = level + self.adapters[at](torch.cat([level, shown], 1))
            levels.append(level)
        mixed = levels.pop()
        # Rain and snow show as such only over the whole frame.
        mixed = mixed + self.whole_frame(torch.cat([mixed.mean((2, 3), True), mixed.amax((2, 3), True)], 1))
        for block in self.bottom:
            mixed = mixed + block(mixed)
        for at, skip in reversed(list(enumerate(levels))):
            mixed = self.up[at](skip + _doubled(self.narrow[at](mixed), skip))
            if at >= _FIRST_SEEING:
                mixed = mixed + self.refine[at - _FIRST_SEEING](mixed)
        looks = self.looks(torch.cat([seen[1], _doubled(seen[2], seen[1])], 1))
        appearance = torch.cat([looks, self.embedding(seen[1])], 1).permute(0, 2, 3, 1)
        return F.pixel_shuffle(self.head(mixed), 2)[:, 0], appearance


def grown_from_generated() -> UNet:
    """A network that does what `proposer-generated.onnx` does: the new planes and branches start at zero."""
    network, tensors = UNet(), onnx.load(proposer_file("generated")).graph.initializer
    state = network.state_dict()
    for tensor in tensors:
        weights = torch.tensor(onnx.numpy_helper.to_array(tensor))
        state[tensor.name].zero_()[tuple(map(slice, weights.shape))] = weights
    return network
