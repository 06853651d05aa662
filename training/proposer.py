"""Train the proposer on generated scenes: `python -m training.proposer SCRATCH`."""

import copy
import multiprocessing
from pathlib import Path

import numpy as np
import torch
import typer
from rich.progress import track
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_eval

from graphmod.features.cues import PLANES
from graphmod.features.proposer import WEIGHTS, Proposer
from training.examples import PER_SCENE, SIZE, scene_examples

FIRST_SEED = 1_000_000
"""Far from the seeds of the scenes that the demo, the tests and the node classifiers use."""
CROP = (128, 160)
_SWAPS = {"early": "late", "before": "after", "long_before": "long_after"}
_SWAPS |= {second: first for first, second in _SWAPS.items()}
_REVERSED = [PLANES.index(_SWAPS.get(name, name)) for name in PLANES]
_FLOW = [PLANES.index("flow_x"), PLANES.index("flow_y")]


def load_examples(scratch: Path, scenes: int, workers: int) -> np.ndarray:
    path = scratch / f"examples-{scenes}.npy"
    if not path.exists():
        scratch.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        table = np.lib.format.open_memmap(partial, "w+", np.int8, (scenes, PER_SCENE, *SIZE, len(PLANES) + 1))
        with multiprocessing.get_context("spawn").Pool(workers) as pool:
            made = pool.imap(scene_examples, range(FIRST_SEED, FIRST_SEED + scenes))
            for number, examples in enumerate(track(made, "Scenes", scenes)):
                table[number] = examples
        partial.rename(path)
    return np.load(path, mmap_mode="r").reshape(-1, *SIZE, len(PLANES) + 1)


def draw_batch(examples: np.ndarray, rng: np.random.Generator, size: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Random crops, the whole batch mirrored or played backwards at random."""
    corners = rng.integers(0, np.subtract(SIZE, CROP) + 1, (size, 2))
    picks = rng.integers(len(examples), size=size)
    crops = [examples[i, y : y + CROP[0], x : x + CROP[1]] for i, (y, x) in zip(picks, corners, strict=True)]
    batch = torch.from_numpy(np.stack(crops))
    mirror, backwards = rng.random(2) < 0.5
    batch = batch.flip(2) if mirror else batch
    # One small product selects the planes, swaps past with future and turns the flow around.
    order = np.eye(len(PLANES) + 1, len(PLANES), dtype=np.float32)[:, _REVERSED if backwards else slice(None)]
    order[:, _FLOW] *= np.array([-1 if mirror else 1, 1]) * (-1 if backwards else 1)
    return batch.bfloat16() @ torch.from_numpy(order).bfloat16(), batch[..., -1].float()


def loss_of(logits: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    """Cross-entropy, plus Dice per frame so that small objects count as much as large ones."""
    chance = logits.sigmoid()
    dice = (2 * (chance * truth).sum((1, 2)) + 20) / ((chance + truth).sum((1, 2)) + 20)
    return 2 * F.binary_cross_entropy_with_logits(logits, truth) + 1 - dice.mean()


def folded(network: Proposer) -> dict[str, torch.Tensor]:
    """The weights with batch normalisation folded into the convolutions."""
    network = copy.deepcopy(network).eval()
    for block in list(network.modules()):
        if isinstance(block, nn.Sequential) and isinstance(block[1], nn.BatchNorm2d):
            block[0], block[1] = fuse_conv_bn_eval(block[0], block[1]), nn.Identity()  # type: ignore[type-var]
    return {name: weight.contiguous().half() for name, weight in network.state_dict().items()}


def main(scratch: Path, scenes: int = 3000, steps: int = 20000, workers: int = 2, out: Path = WEIGHTS) -> None:
    examples = load_examples(scratch, scenes, workers)
    torch.manual_seed(0)
    torch.set_num_threads(workers)
    rng = np.random.default_rng(0)
    network = Proposer(norm=True).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps, pct_start=0.05)
    losses = []
    for step in range(1, steps + 1):
        planes, truth = draw_batch(examples, rng, 12)
        with torch.autocast("cpu", torch.bfloat16):
            logits = network(planes)
        loss = loss_of(logits.float(), truth)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if step % 500 == 0 or step == steps:
            print(f"step {step}: loss {np.mean(losses[-500:]):.3f}", flush=True)
            save_file(folded(network), out, {"format": "graphmod-proposer", "version": "1"})


if __name__ == "__main__":
    typer.run(main)
