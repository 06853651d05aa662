"""A small U-Net that turns a frame's cues into each pixel's log-odds of lying on a moving object."""

from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional as F

from graphmod.device import fast_dtype
from graphmod.features.cues import PLANES

WEIGHTS = Path(__file__).parent.parent / "weights" / "proposer.safetensors"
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
        """Log-odds (frames, height, width) from floating-point cue planes (frames, height, width, planes) of even size."""
        levels = [self.stem(planes.permute(0, 3, 1, 2))]
        for down in self.down:
            levels.append(down(levels[-1]))
        mixed = levels.pop()
        for narrow, up in zip(self.narrow[::-1], self.up[::-1], strict=True):
            skip = levels.pop()
            mixed = up(skip + F.interpolate(narrow(mixed), scale_factor=2.0)[..., : skip.shape[2], : skip.shape[3]])
        return F.pixel_shuffle(self.head(mixed), 2)[:, 0]


@cache
def load(path: Path = WEIGHTS) -> Proposer:
    """A trained proposer on the CPU, where it costs less than the cues that feed it."""
    with torch.device("meta"):
        network = Proposer()
    network.load_state_dict(load_file(path), assign=True)
    dtype = fast_dtype(torch.device("cpu"))
    return network.eval().to(dtype=dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]


def propose(planes: np.ndarray, weights: Path = WEIGHTS) -> np.ndarray:
    """float32 log-odds (height, width) for one frame's `Cues.planes`."""
    network = load(weights)
    with torch.inference_mode():
        return network(torch.from_numpy(planes)[None].to(network.head.weight.dtype))[0].float().numpy()
