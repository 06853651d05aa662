"""The researcher's commands."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import graphmod
from graphmod.cli import options as o
from graphmod.cli.settings import StrictCommand, settings_of
from graphmod.errors import GraphmodError, IncompleteError

if TYPE_CHECKING:
    from graphmod.experiment.api import RunResult

app = typer.Typer()


@app.command(cls=StrictCommand)
def run(
    datasets: o.Datasets,
    output: Annotated[str | None, typer.Option("--output", "-o", metavar="WORK", help="The workspace.")] = None,
    preset: o.Preset = None,
    segmenter: o.Segmenter = None,
    instances: o.Instances = None,
    features: o.Features = None,
    engine: o.Engine = None,
    protocol: o.Protocol = None,
    splits: o.Splits = None,
    learners: o.Learners = None,
    sampling: o.Sampling = None,
    densities: o.Densities = None,
    repetitions: o.Repetitions = None,
    seed: o.Seed = None,
    name: o.Name = None,
    baselines: o.Baselines = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the videos and the solves, and stop.")] = False,
    ray: o.Ray = "local",
    config: o.ConfigFile = None,
    assignments: o.Set = None,
) -> None:
    """Go from videos to masks and their scores on unseen videos: nodes, graph, sweep and report."""
    settings = settings_of("run", locals())
    if dry_run:
        from graphmod.cli.console import print_overview, print_plan
        from graphmod.places import places
        from graphmod.video.dataset import find_videos

        print_overview(find_videos(places(datasets), {}))
        print_plan(graphmod.plan(datasets, **settings))
        return
    if output is None:
        raise GraphmodError("-o WORK is missing: say where to write")
    try:
        _show(graphmod.run(datasets, output, name=name, ray=ray, **settings))
    except IncompleteError as error:
        if error.result:
            _show(error.result)
        raise


@app.command(cls=StrictCommand)
def nodes(
    datasets: o.Datasets,
    output: o.Output,
    preset: o.Preset = None,
    segmenter: o.Segmenter = None,
    instances: o.Instances = None,
    features: o.Features = None,
    protocol: o.Protocol = None,
    ray: o.Ray = "local",
    config: o.ConfigFile = None,
    assignments: o.Set = None,
) -> None:
    """Stage 1: cut frames into instances and describe them."""
    graphmod.build_nodes(datasets, output, ray=ray, **settings_of("nodes", locals()))
    print(f"Nodes: {output}/nodes")


@app.command(cls=StrictCommand)
def graph(
    work: o.Work,
    engine: o.Engine = None,
    protocol: o.Protocol = None,
    ray: o.Ray = "local",
    config: o.ConfigFile = None,
    assignments: o.Set = None,
) -> None:
    """Stage 2: join similar nodes."""
    graphmod.build_graph(work, ray=ray, **settings_of("graph", locals()))
    print(f"Graph: {work}/graph")


@app.command(cls=StrictCommand)
def sweep(
    work: o.Work,
    protocol: o.Protocol = None,
    splits: o.Splits = None,
    learners: o.Learners = None,
    sampling: o.Sampling = None,
    densities: o.Densities = None,
    repetitions: o.Repetitions = None,
    seed: o.Seed = None,
    name: o.Name = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the solves and stop.")] = False,
    ray: o.Ray = "local",
    config: o.ConfigFile = None,
    assignments: o.Set = None,
) -> None:
    """Stage 3: solve every split, density and repetition, and write the chosen masks."""
    settings = settings_of("sweep", locals())
    if dry_run:
        from graphmod.cli.console import print_plan
        from graphmod.experiment.api import plan_sweep

        print_plan(plan_sweep(work, **settings))
    else:
        _show(graphmod.sweep(work, name=name, ray=ray, **settings))


@app.command(cls=StrictCommand)
def report(
    work: o.Work,
    baselines: o.Baselines = None,
    ray: o.Ray = "local",
    config: o.ConfigFile = None,
    assignments: o.Set = None,
) -> None:
    """Stage 4: write the report page and its tables."""
    print(f"Report: {graphmod.report(work, ray=ray, **settings_of('report', locals()))}")


@app.command(cls=StrictCommand)
def tune(
    work: o.Work,
    trials: Annotated[int, typer.Option(min=1, help="Settings to try for each split.")] = 20,
    space: Annotated[Path | None, typer.Option(metavar="FILE", help="The settings to search, as YAML or JSON.")] = None,
    learners: o.Learners = None,
    ray: o.Ray = "local",
    config: o.ConfigFile = None,
    assignments: o.Set = None,
) -> None:
    """Search k and the learners' settings, without looking at test videos."""
    settings = settings_of("tune", locals())
    print(f"Best settings, for --config: {graphmod.tune(work, trials=trials, space=space, ray=ray, **settings)}")


@app.command(cls=StrictCommand)
def status(work: o.Work, as_json: o.Json = False) -> None:
    """Show what is done, failed and left."""
    from graphmod.cli.console import print_status

    found = graphmod.status(work)
    print(json.dumps(found)) if as_json else print_status(found)


@app.command(cls=StrictCommand)
def evaluate(dataset: str, masks: str, as_json: o.Json = False) -> None:
    """Score a folder of masks with CDNet's seven metrics, and DAVIS's J and boundary F."""
    from graphmod.cli.console import print_metrics

    metrics = graphmod.evaluate_masks(dataset, masks)
    if as_json:
        print(json.dumps(metrics))
    else:
        print_metrics(metrics)


@app.command(cls=StrictCommand)
def scenes(
    output: Annotated[Path, typer.Option("--output", "-o", help="Where the dataset is written.")],
    frames: Annotated[int, typer.Option(min=2, max=100_000, help="Frames per scene.")] = 60,
    seed: Annotated[int, typer.Option(min=0, help="Chooses other scenes.")] = 0,
) -> None:
    """Generate a small dataset with exact truth."""
    from graphmod.synthetic.catalogue import write_demo

    write_demo(output, frames, seed)
    print(f"Scenes: {output}")


def _show(result: "RunResult") -> None:
    from graphmod.cli.console import print_metrics

    print_metrics(result.metrics, "Test videos, with each split's run chosen without them")
    print(f"Masks: {result.masks}\nResults: {result.results}\nKept as: {result.masks.parent / 'runs' / result.name}")
    if result.report:
        print(f"Report: {result.report}")
