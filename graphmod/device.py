"""Which processor torch uses."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TypeVar

import torch
from llvmlite.binding import get_host_cpu_features

from graphmod.errors import GraphmodError

Item = TypeVar("Item")
Result = TypeVar("Result")


def pick_device(name: str) -> torch.device:
    """`auto`, `cpu` or `cuda` as a torch device. `auto` passes over a card that this build of torch cannot use."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if (fault := _cuda_fault()) and name == "cuda":
        raise GraphmodError(f"setting device = 'cuda': {fault}; use 'auto' or 'cpu'")
    return torch.device("cpu" if fault else "cuda")


@cache
def _cuda_fault() -> str:
    """Why torch cannot compute on a GPU, or nothing. A card that is too old or too new fails only in a kernel."""
    if not torch.cuda.is_available():
        return "torch finds no CUDA device"
    try:
        torch.ones(1, device="cuda").add(1).item()
    except RuntimeError as error:
        fault = f"torch cannot use the GPU: {str(error).strip().splitlines()[0]}"
        logging.getLogger("graphmod").warning(fault)
        return fault
    return ""


def in_fitting_batches(work: Callable[[Sequence[Item]], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`work(items)`, or if the GPU runs out of memory the same on each half, down to single items."""
    try:
        yield work(items)
        return
    except torch.OutOfMemoryError as error:
        if len(items) < 2:
            advice = "raise cluster.gpu_share, so that fewer workers share it, or set device to 'cpu'"
            raise GraphmodError(f"the GPU ran out of memory; {advice}") from error
    for half in (items[: len(items) // 2], items[len(items) // 2 :]):  # Here the traceback has freed its tensors.
        yield from in_fitting_batches(work, half)


@cache
def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively. Elsewhere it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = get_host_cpu_features().get("avx512bf16", False)
    return torch.bfloat16 if native else torch.float32
