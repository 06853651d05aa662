"""Train the proposer on generated scenes, and tune it on real videos."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from rich.progress import track
from torch import nn
from torch.nn import functional as F

from graphmod.motion.cues import PLANES
from training.examples import SIZE
from training.network import Proposer, export, restore

CROP = (128, 160)
_SWAPS = {"early": "late", "before": "after", "long_before": "long_after"}
_SWAPS |= {second: first for first, second in _SWAPS.items()}
_REVERSED = [PLANES.index(_SWAPS.get(name, name)) for name in PLANES]
_FLOW = [PLANES.index("flow_x"), PLANES.index("flow_y")]


def draw_batch(sources: Sequence[np.ndarray], rng: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
    """A random crop from each source, the whole batch mirrored or played backwards at random."""
    corners = rng.integers(0, np.subtract(SIZE, CROP) + 1, (len(sources), 2))
    picks = [source[rng.integers(len(source))] for source in sources]
    crops = [pick[y : y + CROP[0], x : x + CROP[1]] for pick, (y, x) in zip(picks, corners, strict=True)]
    batch = torch.from_numpy(np.stack(crops))
    mirror, backwards = rng.random(2) < 0.5
    batch = batch.flip(2) if mirror else batch
    # One small product selects the planes, swaps past with future and turns the flow around.
    order = np.eye(len(PLANES) + 1, len(PLANES), dtype=np.float32)[:, _REVERSED if backwards else slice(None)]
    order[:, _FLOW] *= np.array([-1 if mirror else 1, 1]) * (-1 if backwards else 1)
    return batch.bfloat16() @ torch.from_numpy(order).bfloat16(), batch[..., -1].float()


def loss_of(logits: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    """Cross-entropy, plus Dice per frame so that small objects count as much as large ones."""
    fair, truth = (truth >= 0).float(), truth.clamp(min=0)
    chance = logits.sigmoid() * fair
    dice = (2 * (chance * truth).sum((1, 2)) + 20) / ((chance + truth).sum((1, 2)) + 20)
    return 2 * F.binary_cross_entropy_with_logits(logits, truth, fair) + 1 - dice.mean()


def train(generated: np.ndarray, steps: int, out: Path) -> None:
    torch.manual_seed(0)
    network = Proposer(norm=True)
    optimiser = torch.optim.AdamW(network.parameters(), 4e-3, weight_decay=0.1)
    _fit(network, optimiser, lambda rng: [generated] * 12, steps, out)


def tune(start: Path, generated: Sequence[np.ndarray], videos: Sequence[np.ndarray], steps: int, out: Path) -> None:
    """About half of each batch stays generated, so that the few real videos do not wipe out what the scenes taught."""
    network = restore(start)
    groups = [{"params": [weight], "lr": 0.008 * float(weight.detach().std())} for weight in network.parameters()]

    def sources(rng: np.random.Generator) -> list[np.ndarray]:
        return [*generated] * 3 + [videos[at] for at in rng.integers(len(videos), size=5)]

    _fit(network, torch.optim.Adam(groups), sources, steps, out)


def _fit(
    network: Proposer,
    optimiser: torch.optim.Optimizer,
    sources: Callable[[np.random.Generator], Sequence[np.ndarray]],
    steps: int,
    out: Path,
) -> None:
    rng = np.random.default_rng(0)
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min(20 * (step + 1), steps - step) / steps)
    for _ in track(range(steps), out.stem):
        planes, truth = draw_batch(sources(rng), rng)
        with torch.autocast("cpu", torch.bfloat16):
            logits = network(planes)
        optimiser.zero_grad()
        loss_of(logits.float(), truth).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        schedule.step()
    export(network, out)
