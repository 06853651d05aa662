"""The commands for anyone with a video."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import graphmod
from graphmod.cli import options as o
from graphmod.cli.settings import StrictCommand, settings_of
from graphmod.errors import IncompleteError, one_line

if TYPE_CHECKING:
    from graphmod.detection.results import DetectResult

app = typer.Typer()


@app.command(cls=StrictCommand)
def detect(
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="Videos, image folders or datasets.")],
    output: o.Output,
    preset: Annotated[str | None, Option(help="fast (the default) or accurate.")] = None,
    model: Annotated[str | None, Option(metavar="FILE", help="A model from `graphmod train`.")] = None,
    sensitivity: Annotated[float, Option(help="0 to 1. Higher finds more.")] = 0.5,
    roi: Annotated[str | None, Option(help="A mask image, a polygon file, or points as in '0,0 90,0 90,50'.")] = None,
    start: Annotated[str | None, Option(metavar="TIME", help="Seconds, or a time such as 1:30.")] = None,
    end: Annotated[str | None, Option(metavar="TIME", help="Seconds, or a time such as 2:00.")] = None,
    min_area: Annotated[int, Option("--min-area", "--min-size", help="The smallest object, in pixels of area.")] = 0,
    classes: Annotated[str | None, Option(help="Keep only these, as in person,car. Needs --preset accurate.")] = None,
    fps: Annotated[float | None, Option(help="Overrules every input's own frame rate and times.")] = None,
    min_length: Annotated[str | None, Option(metavar="TIME", help="Drop shorter events, as in 1s.")] = None,
    merge_gap: Annotated[
        str | None, Option(metavar="TIME", help="Motion this close is one event. By default 1s.")
    ] = None,
    before: Annotated[str | None, Option(metavar="TIME", help="Start each clip this long before its event.")] = None,
    after: Annotated[str | None, Option(metavar="TIME", help="End each clip this long after its event.")] = None,
    line: Annotated[
        list[str] | None, Option(metavar="'NAME=X,Y X,Y'", help="Count crossings. May be repeated.")
    ] = None,
    zone: Annotated[
        list[str] | None, Option(metavar="'NAME=X,Y X,Y X,Y'", help="Count and time visits. Likewise.")
    ] = None,
    join: Annotated[bool, Option("--join", help="Treat a recorder's consecutive files as one video.")] = False,
    masks: Annotated[bool, Option(help="Write a mask per frame.")] = True,
    overlay: Annotated[bool, Option("--overlay", help="Write an H.264 video with the objects outlined.")] = False,
    mot: Annotated[bool, Option("--mot", help="Write tracks as MOTChallenge text.")] = False,
    coco: Annotated[bool, Option("--coco", help="Write tracks as COCO JSON.")] = False,
    summary: Annotated[bool, Option("--summary", help="Write a page with a timeline and thumbnails.")] = False,
    clips: Annotated[bool, Option("--clips", help="Write a video of each event.")] = False,
    segmenter: o.Segmenter = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="local, a cluster or off. By default, as pays.")] = None,
    config: o.ConfigFile = None,
    assignments: o.Set = None,
) -> None:
    """Find the moving objects in any video, with no labels."""
    settings = settings_of("detect", locals())
    asked = {"masks": masks, "overlay": overlay, "mot": mot, "coco": coco, "summary": summary, "clips": clips}
    controls = {"sensitivity": sensitivity, "roi": roi, "start": start, "end": end, "min_area": min_area, "fps": fps}
    controls |= {"min_length": min_length, "merge_gap": merge_gap, "before": before, "after": after}
    wanted = [name for name, on in asked.items() if on]
    try:
        _show(
            graphmod.detect(
                inputs,
                output,
                model=model,
                outputs=wanted,
                classes=classes or (),
                lines=line or (),
                zones=zone or (),
                join=join,
                ray=ray,
                **controls,
                **settings,
            )
        )
    except IncompleteError as error:
        _show(error.result)
        raise


@app.command(cls=StrictCommand)
def train(
    work: o.Work,
    output: Annotated[str, Option("--output", "-o", metavar="FILE", help="The model file.")],
    config: o.ConfigFile = None,
    assignments: o.Set = None,
) -> None:
    """Make a model for `detect` from a workspace's truth and answers."""
    print(f"Model: {graphmod.train(work, output, **settings_of('train', locals()))}")


@app.command(cls=StrictCommand)
def label(
    work: Annotated[Path, Argument(metavar="WORK", help="The output folder of `detect` or `nodes`.")],
    port: Annotated[int, Option(min=0, max=65535, help="The local port. By default, any free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
) -> None:
    """Correct a result by answering a few questions in the browser."""
    from graphmod.labelling.server import serve

    serve(work, port, browser)


def _show(result: "DetectResult") -> None:
    for name, video in result.videos.items():
        print(f"{one_line(name)}: {len(video)} frames, {len(video.events)} event{'s' * (len(video.events) != 1)}")
        for boundary, counts in video.counts.items():
            print(f"  {boundary}: {', '.join(f'{count} {direction}' for direction, count in counts.items())}")
    if result.videos:
        print(f"Written to {result.folder}")
