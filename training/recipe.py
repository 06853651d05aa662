"""The steps behind the shipped weights. Each keeps its result in a scratch folder, so a rerun does what is left."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from graphmod.device import pick_device
from graphmod.learn.fitting import AFRESH
from graphmod.motion.proposer import ENCODER
from graphmod.store.content import content_hash
from training.classifier import Clips, fit_preset, staged_examples, with_total_weight
from training.encoder import export_encoder
from training.footage import lift_cutouts, prepare_footage, training_videos
from training.proposer import Schedule, train_proposer
from training.staging.clip import Stock


@dataclass(frozen=True)
class Recipe:
    proposer: Schedule
    fast: Clips
    accurate: Clips
    """With none, that preset is left as it is."""
    graph_steps: int = AFRESH.steps


SHIPPED = Recipe(Schedule(rounds=96, examples=200, steps=250), Clips(420, 100), Clips(40, 24))


def train_all(data: Path, scratch: Path, output: Path, recipe: Recipe = SHIPPED) -> None:
    """Write the proposer and both presets' models to `output`, and the ablation's model to `scratch`."""
    if not ENCODER.exists():  # It is frozen, so there is nothing to rebuild.
        export_encoder(ENCODER)
    footage, cutouts = prepare_footage(data, scratch), sorted((data / "cutouts").rglob("*.webp"))
    cutouts += lift_cutouts([one for one in footage if not one.held_back], scratch / "cutouts")
    stocks = [Stock([one for one in footage if one.held_back == held], cutouts) for held in (False, True)]
    stock, held_back = stocks[0], stocks[1] if stocks[1].footage else stocks[0]
    proposer = str(train_proposer(stock, held_back, recipe.proposer, scratch / "proposer", pick_device("auto")))

    seen = {name: content_hash(video.frames.sources()) for name, video in training_videos(data).items()}
    effort = replace(AFRESH, steps=recipe.graph_steps)
    blobs = staged_examples(stock, held_back, recipe.fast, scratch / "fast", proposer=proposer)
    models = {"fast": fit_preset("fast", blobs, seen, effort)}
    fit_preset("fast", blobs, seen, effort, edges=False).save(scratch / "fast-without-edges.safetensors")
    if recipe.accurate.count:
        cut = staged_examples(
            stock, held_back, recipe.accurate, scratch / "accurate", proposer=proposer, preset="accurate"
        )
        # SAM is too slow for many clips. It keeps motion blobs too, and those of `fast` teach how to judge them.
        models["accurate"] = fit_preset(
            "accurate", with_total_weight(cut, 0.6) + with_total_weight(blobs, 0.4), seen, effort
        )
    output.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(proposer, output / "proposer-tuned.onnx")
    for preset, model in models.items():
        model.save(output / f"{preset}.safetensors")
