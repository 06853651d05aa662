"""The commands for anyone with a video."""

import sys
from collections.abc import Sized
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer
from typer import Argument, Option

import graphmod
from graphmod.cli import options as o
from graphmod.cli.settings import StrictCommand, settings_of
from graphmod.errors import GraphmodError, IncompleteError, one_line
from graphmod.places import absolute, place

if TYPE_CHECKING:
    from graphmod.detection.results import DetectResult
    from graphmod.detection.watching import Watched

app = typer.Typer()


@app.command(cls=StrictCommand)
def detect(
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="Videos, image folders, datasets or cameras.")],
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
    masks: Annotated[bool | None, Option(help="Write a mask per frame. On for files, off for cameras.")] = None,
    overlay: Annotated[bool, Option("--overlay", help="Write an H.264 video with the objects outlined.")] = False,
    mot: Annotated[bool, Option("--mot", help="Write tracks as MOTChallenge text.")] = False,
    coco: Annotated[bool, Option("--coco", help="Write tracks as COCO JSON.")] = False,
    summary: Annotated[bool, Option("--summary", help="Write a page with a timeline and thumbnails.")] = False,
    clips: Annotated[bool, Option("--clips", help="Write a video of each event.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print a line when an event starts and when it ends.")] = False,
    segmenter: o.Segmenter = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="local, a cluster or off. By default, as pays.")] = None,
    config: o.ConfigFile = None,
    assignments: o.Set = None,
) -> None:
    """Find the moving objects in any video, with no labels."""
    options = settings_of("detect", locals())
    from graphmod.video.addresses import is_live

    if (is_watching := any(map(is_live, inputs))) and join:
        raise GraphmodError("join: is for files, and has no effect on a live address")
    asked = {"overlay": overlay, "mot": mot, "coco": coco, "summary": summary, "clips": clips}
    asked["masks"] = not is_watching if masks is None else masks
    options |= {"outputs": [name for name, on in asked.items() if on], "model": model, "ray": ray}
    options |= {"sensitivity": sensitivity, "roi": roi, "start": start, "end": end, "min_area": min_area, "fps": fps}
    options |= {"min_length": min_length, "merge_gap": merge_gap, "before": before, "after": after}
    options |= {"classes": classes or (), "lines": line or (), "zones": zone or ()}
    if as_json:
        options["on_event"] = lambda notice: print(notice.to_json(), flush=True)
    show = partial(_show, output=output, file=sys.stderr if as_json else sys.stdout)
    try:
        if is_watching:
            show(graphmod.watch(inputs, output, **options))
        else:
            show(graphmod.detect(inputs, output, join=join, **options))
    except IncompleteError as error:
        show(error.result)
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


def _show(result: "DetectResult | dict[str, Watched]", output: str, file: TextIO) -> None:
    videos = result if isinstance(result, dict) else result.videos
    for name, video in videos.items():
        frames = (
            f"{len(video)} frames" if isinstance(video, Sized) else f"{video.frames} frames, {video.dropped} dropped"
        )
        print(f"{one_line(name)}: {frames}, {len(video.events)} event{'s' * (len(video.events) != 1)}", file=file)
        for boundary, counts in video.counts.items():
            print(f"  {boundary}: {', '.join(f'{count} {way}' for way, count in counts.items())}", file=file)
    if videos:
        print(f"Written to {absolute(place(output))}", file=file)
