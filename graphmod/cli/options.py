"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from graphmod.errors import GraphmodError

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
Learners = Annotated[str | None, Option("--learners", "--learner", help="gcn, spline or gcn,spline.")]
Sampling = Annotated[str | None, Option(help="Draw labels by node or by frame.")]
Densities = Annotated[str | None, Option(help="Shares to label, as in 0.01,0.1.")]
Repetitions = Annotated[int | None, Option(help="Random draws per split and density.")]
Seed = Annotated[int | None, Option(help="Seeds everything random.")]
Engine = Annotated[str | None, Option(help="Neighbour search: cells (the default) or pynndescent.")]
Baselines = Annotated[str | None, Option(help="Also score mog2, knn or mog2,knn.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def settings(given: dict[str, Any]) -> dict[str, Any]:
    """From a command's arguments: the config file, then `--set`, then the flags that are named after settings."""
    import yaml

    from graphmod.config import Config, merge, read_settings, setting

    flags = {name: value for name, value in given.items() if name in Config.model_fields}
    layers = [read_settings(given["config"]) if given["config"] else {}]
    for assignment in given["assignments"] or ():
        name, equals, text = assignment.partition("=")
        try:
            value = yaml.safe_load(text)
        except yaml.YAMLError:
            value = text
        if not equals or value is None:
            raise GraphmodError(f"--set {assignment}: expected NAME=VALUE")
        layers.append(setting(name.strip(), value))
    if engine := given.get("engine"):
        flags["graph"] = {"engine": engine}
    if path := given.get("instances"):
        coco = path.is_file() or next(path.rglob("*.[jJ][sS][oO][nN]"), None)
        flags |= {"segmenter": "coco" if coco else "png", "segmenter_options": {"path": str(path.absolute())}}
    return merge(*layers, flags)
