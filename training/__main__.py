"""Rebuild the shipped weights: `python -m training DATA --scratch FOLDER`. After a stop, the same command goes on."""

from pathlib import Path
from typing import Annotated

import typer

from graphmod.motion.proposer import WEIGHTS
from training.recipe import train_all


def main(
    data: Annotated[Path, typer.Argument(help="The folder that holds validation.txt and the datasets.")],
    scratch: Annotated[Path, typer.Option(help="Keeps the work so far. It needs about 20 GB.")],
    output: Annotated[Path, typer.Option(help="Where the weights go.")] = WEIGHTS,
) -> None:
    train_all(data.absolute(), scratch.absolute(), output)


if __name__ == "__main__":
    typer.run(main)
