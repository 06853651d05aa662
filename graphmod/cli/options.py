"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Datasets = Annotated[list[str], Argument(metavar="DATASET...", help="Folders of videos, with or without truth.")]
Work = Annotated[str, Argument(metavar="WORK", help="A workspace.")]
Output = Annotated[str, Option("--output", "-o", metavar="FOLDER", help="Where everything is written.")]
Ray = Annotated[str, Option(metavar="ADDRESS", help="local, a cluster's address, or off to work in this process.")]
ConfigFile = Annotated[Path | None, Option("--config", help="Settings as YAML or JSON. Flags override it.")]
Set = Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="Any setting, as in gcn.width=32.")]
Preset = Annotated[str | None, Option(help="fast (the default), accurate or paper.")]
Segmenter = Annotated[str | None, Option(help="motion, sam, detectron2 or module:Class.")]
Instances = Annotated[Path | None, Option(help="COCO JSON or instance PNGs to use in place of a segmenter.")]
Features = Annotated[str | None, Option(help="invariant or paper.")]
Protocol = Annotated[str | None, Option(help="folds (the default), graphmod-net, graphbgs or ucsd.")]
Splits = Annotated[Path | None, Option(help="A file of splits, in place of the protocol's.")]
Learners = Annotated[
    str | None, Option("--learners", "--learner", help="Some of spline,gcn,inductive, or module:Class.")
]
Sampling = Annotated[str | None, Option(help="Draw labels by node or by frame.")]
Densities = Annotated[str | None, Option(help="Shares to label, as in 0.01,0.1.")]
Repetitions = Annotated[int | None, Option(help="Random draws per split and density.")]
Seed = Annotated[int | None, Option(help="Seeds everything random.")]
Engine = Annotated[str | None, Option(help="Neighbour search: cells (the default) or pynndescent.")]
Baselines = Annotated[str | None, Option(help="Also score mog2, knn or mog2,knn.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Name = Annotated[str | None, Option(metavar="RUN", help="Keep the run as WORK/runs/RUN. By default run-1, run-2...")]
