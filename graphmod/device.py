"""Which processor torch uses."""

import torch

from graphmod.errors import GraphmodError


def pick_device(name: str) -> torch.device:
    """`auto`, `cpu` or `cuda` as a torch device."""
    if name == "cuda" and not torch.cuda.is_available():
        raise GraphmodError("setting device = 'cuda': torch finds no CUDA device; use 'auto' or 'cpu'")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively. Elsewhere it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32
