"""Train the proposer in rounds. Each stages a shard of fresh examples, then takes steps on the latest shards."""

import multiprocessing
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from graphmod.device import fast_dtype
from graphmod.motion.planes import PLANES
from graphmod.motion.proposer import ENCODER_OUTPUTS
from graphmod.store.files import writing
from graphmod.threads import cores
from training.examples import STRIDES, inputs_of, write_shard
from training.export import export
from training.network import grown_from_generated
from training.staging.clip import SIZE, Stock

_BATCH, _CROP = 8, (160, 256)
_RATE, _WARM_UP = 0.02, 60
"""Each layer's step size as a share of its weights' spread, and the steps to reach it. It then falls to 0."""
_SPECK_AREA = 60
_REPORTS = 12
_SEEDS_A_SHARD = 10_000
_SWAPS = {"early": "late", "before": "after", "long_before": "long_after"}
_SWAPS |= {second: first for first, second in _SWAPS.items()}
_REVERSED = [PLANES.index(_SWAPS.get(name, name)) for name in PLANES]
_FLOW = [PLANES.index("flow_x"), PLANES.index("flow_y")]


@dataclass(frozen=True)
class Schedule:
    rounds: int
    examples: int
    """Fresh ones a round."""
    steps: int
    """A round."""
    kept: int = 16
    """Shards that steps draw from. Older ones are deleted."""


def draw_batch(shards: Sequence[np.ndarray], rng: np.random.Generator, like: torch.Tensor) -> list[torch.Tensor]:
    """The target, planes and maps of random crops. The whole batch is mirrored or played backwards at random."""
    (mirror, backwards), coarsest = (rng.random(2) < 0.5).tolist(), STRIDES[-1]
    columns: list[list[np.ndarray]] = [[] for _ in range(2 + len(STRIDES))]
    for shard in (shards[at] for at in rng.integers(len(shards), size=_BATCH)):
        row, corner = rng.integers(len(shard)), rng.integers(np.subtract(SIZE, _CROP) // coarsest + 1) * coarsest
        mirrored = np.array([corner[0], SIZE[1] - _CROP[1] - corner[1]]) if mirror else corner
        sources = [(shard[name][row], corner, 1) for name in ("target", "planes")]
        sources += [(shard[n][row, int(mirror)], mirrored, s) for n, s in zip(ENCODER_OUTPUTS, STRIDES, strict=True)]
        for column, (source, origin, stride) in zip(columns, sources, strict=True):
            (top, left), (bottom, right) = origin // stride, (origin + _CROP) // stride
            column.append(source[top:bottom, left:right])
    target, planes, *maps = (torch.from_numpy(np.stack(column)).to(like.device) for column in columns)
    target, planes = (target.flip(2), planes.flip(2)) if mirror else (target, planes)
    order = np.eye(len(PLANES))[
        :, _REVERSED if backwards else slice(None)
    ]  # Swaps past and future, and turns the flow.
    order[:, _FLOW] *= np.array([-1 if mirror else 1, 1]) * (-1 if backwards else 1)
    planes = planes.to(like.dtype) @ torch.from_numpy(order).to(like)
    return [target.float(), planes, *(one.to(like.dtype).permute(0, 3, 1, 2) for one in maps)]


def loss_of(logits: torch.Tensor, looks: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    """Cross-entropy, Dice per frame so that small objects count as much as large ones, and the looks' own loss.

    A missed speck costs extra: the graph can reject a false one, but cannot accept one that was never proposed.
    """
    known, moving = (target >= 0).float(), target.clamp(min=0)
    probability, area = logits.sigmoid() * known, moving.sum((1, 2))
    dice = (2 * (probability * moving).sum((1, 2)) + 8) / (probability.sum((1, 2)) + area + 8)
    missed = (F.softplus(-logits) * moving).sum((1, 2)) * (area < _SPECK_AREA) / (area + 4)
    by_looks = F.binary_cross_entropy_with_logits(looks, F.avg_pool2d(moving, STRIDES[1]))
    around = F.interpolate(F.avg_pool2d(moving[:, None], STRIDES[1]), scale_factor=STRIDES[1], mode="bilinear")[:, 0]
    weights = known * (1 + 3 * (moving - around).abs())  # Outlines, and small objects beside large ones.
    pixels = F.binary_cross_entropy_with_logits(logits, moving, weights)
    return 3 * pixels + 1 - dice.mean() + 0.15 * missed.mean() + by_looks


class Trainer:
    """Muon steps the convolutions, which it learns from fewer examples than Adam does. Adam steps the rest."""

    def __init__(self, device: torch.device) -> None:
        torch.manual_seed(0)
        self.network = grown_from_generated().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._like, self.steps = torch.empty(0, dtype=fast_dtype(device), device=device), 0
        weights = [weight for weight in self.network.parameters() if weight.requires_grad]
        # Muon takes matrices, so it gets each kernel as a flat view of the same memory.
        self._kernels = {weight: _flat(weight.data) for weight in weights if weight.ndim == 4 and len(weight) > 4}
        muon = [{"params": [flat], "lr": _rate_of(flat)} for flat in self._kernels.values()]
        adam = [{"params": [weight], "lr": _rate_of(weight) / 2} for weight in weights if weight not in self._kernels]
        self._optimisers = [
            torch.optim.Muon(muon, weight_decay=0, adjust_lr_fn="match_rms_adamw"),
            torch.optim.Adam(adam),
        ]
        self._rates = [group["lr"] for group in self._groups()]

    def _groups(self) -> Iterator[dict]:
        return (group for optimiser in self._optimisers for group in optimiser.param_groups)

    def step(self, shards: Sequence[np.ndarray], total: int) -> float:
        """Take the next of `total` steps, and return its loss."""
        share = min((self.steps + 1) / _WARM_UP, 1 - self.steps / total)
        for group, rate in zip(self._groups(), self._rates, strict=True):
            group["lr"] = rate * share
        target, *inputs = draw_batch(shards, np.random.default_rng(self.steps), self._like)
        with torch.autocast(self._like.device.type, torch.bfloat16, self._like.dtype == torch.bfloat16):
            logits, appearance = self.network(*inputs)
        self.network.zero_grad()
        (loss := loss_of(logits.float(), appearance[..., 0].float(), target)).backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), 2.0)
        for weight, flat in self._kernels.items():
            flat.grad = _flat(weight.grad)
        for optimiser in self._optimisers:
            optimiser.step()
        self.steps += 1
        return loss.item()

    @torch.no_grad()
    def check(self, shard: np.ndarray) -> str:
        """The mean IoU of the examples in which something moves, and how many of the others have a false blob."""
        overlaps, alarms = [], []
        self.network.eval()
        for row in range(len(shard)):
            inputs = (torch.tensor(array).to(self._like.device) for array in inputs_of(shard, row).values())
            target = shard["target"][row]
            said, moving = (self.network(*inputs)[0][0].cpu().numpy() > 0) & (target >= 0), target > 0
            overlaps += [(said & moving).sum() / (said | moving).sum()] if moving.any() else []
            alarms += [] if moving.any() else [said.sum() > 3]
        self.network.train()
        overlap = sum(overlaps) / max(1, len(overlaps))
        return f"IoU {overlap:.3f}, false blobs in {sum(alarms)} of {len(alarms)} empty frames"

    def save(self, path: Path) -> None:
        optimisers = [optimiser.state_dict() for optimiser in self._optimisers]
        with writing(path) as file:
            torch.save({"network": self.network.state_dict(), "optimisers": optimisers, "steps": self.steps}, file)

    def restore(self, path: Path) -> None:
        state = torch.load(path, self._like.device, weights_only=True)
        self.network.load_state_dict(state["network"])
        for optimiser, own in zip(self._optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(own)
        self.steps = state["steps"]


def _flat(kernel: torch.Tensor) -> torch.Tensor:
    return kernel.permute(0, 2, 3, 1).flatten(1)


def _rate_of(weights: torch.Tensor) -> float:
    """With no normalisation, the layers' weights differ in scale. Those that start at 0 get a usual one."""
    return _RATE * (float(weights.detach().square().mean().sqrt()) or 0.1)


def train_proposer(stock: Stock, held_back: Stock, schedule: Schedule, folder: Path, device: torch.device) -> Path:
    """Train, or go on from the checkpoint in `folder`, and return the ONNX file there."""
    folder.mkdir(parents=True, exist_ok=True)
    trainer, checkpoint, result = Trainer(device), folder / "checkpoint.pt", folder / "proposer.onnx"
    if checkpoint.exists():
        trainer.restore(checkpoint)
    if not (unseen := folder / "held-back.npy").exists():
        write_shard(held_back, schedule.rounds * _SEEDS_A_SHARD, schedule.examples, unseen)
    for number in range(trainer.steps // schedule.steps, schedule.rounds):
        shards = _stage(stock, schedule, folder, number)
        loss = np.mean([trainer.step(shards, schedule.rounds * schedule.steps) for _ in range(schedule.steps)])
        trainer.save(checkpoint)
        if number % max(1, schedule.rounds // _REPORTS) == 0 or number + 1 == schedule.rounds:
            check = trainer.check(np.load(unseen, mmap_mode="r"))
            print(f"Round {number + 1} of {schedule.rounds}: loss {loss:.3f}; held back: {check}", flush=True)
    if not result.exists():  # Results are keyed by this file, so it is written once.
        export(trainer.network, np.load(unseen, mmap_mode="r"), result)
    return result


def _stage(stock: Stock, schedule: Schedule, folder: Path, number: int) -> list[np.ndarray]:
    """The shards of a round. Those missing are staged, and on several cores also those of the next rounds."""
    paths = {at: folder / f"shard-{at:04}.npy" for at in range(schedule.rounds)}
    wanted = range(max(0, number + 1 - schedule.kept), number + 1)
    if not all(paths[at].exists() for at in wanted):
        missing = [at for at in range(wanted.start, min(schedule.rounds, number + cores())) if not paths[at].exists()]
        tasks = [(at * _SEEDS_A_SHARD, schedule.examples, paths[at]) for at in missing]
        if min(cores(), len(tasks)) == 1:
            for task in tasks:
                write_shard(stock, *task)
        else:
            with multiprocessing.get_context("spawn").Pool(cores(), _one_thread) as pool:
                pool.starmap(partial(write_shard, stock), tasks)
    for at in range(wanted.start):
        paths[at].unlink(missing_ok=True)
    return [np.load(paths[at], mmap_mode="r") for at in wanted]


def _one_thread() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    cv2.setNumThreads(1)
