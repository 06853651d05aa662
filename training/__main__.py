"""Rebuild everything in graphmod/weights: `python -m training DATASET... --scratch FOLDER`."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from graphmod.learn.model import shipped_model
from graphmod.motion.proposer import proposer_file
from training.recipe import NODE_SCENES, Recipe


def main(datasets: list[Path], scratch: Annotated[Path, typer.Option(help="Needs about 9 GB.")]) -> None:
    recipe = Recipe(datasets, scratch)
    recipe.train_proposer()
    shutil.copyfile(recipe.tuned_proposer(), proposer_file("tuned"))
    for preset in NODE_SCENES:
        recipe.model(preset).save(shipped_model(preset))


if __name__ == "__main__":
    typer.run(main)
