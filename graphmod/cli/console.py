"""Tables for the terminal."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from graphmod.errors import one_line
from graphmod.experiment.metrics import DAVIS_METRICS, METRICS

if TYPE_CHECKING:
    from graphmod.experiment.protocols import Solve
    from graphmod.video.video import Video

_TITLES = ("Recall", "Specificity", "FPR", "FNR", "PWC", "Precision", "F", "J", "Boundary F")
HEADINGS = dict(zip((*METRICS, *DAVIS_METRICS), _TITLES, strict=True))


def print_table(title: str, headings: Sequence[str], sections: Sequence[Sequence[Sequence[str]]]) -> None:
    table = Table(headings[0], title=title, title_justify="left", box=box.HORIZONTALS)
    for heading in headings[1:]:
        table.add_column(heading, justify="right")
    for rows in sections:
        for row in rows:
            table.add_row(*(Text(one_line(cell)) for cell in row))
        table.add_section()
    Console(width=300).print(table)


def print_metrics(summary: dict[str, Any], title: str = "") -> None:
    if not summary["videos"]:
        print("No tested video has truth, so there are no scores.")
        return
    videos = {f"{name} (seen)" if row.get("seen") else name: row for name, row in summary["videos"].items()}
    groups = videos, summary["categories"], {"Overall (mean of categories)": summary["overall"]}
    rows = [[[name, *(_figure(row[m]) for m in HEADINGS)] for name, row in group.items() if row] for group in groups]
    print_table(title, ["Video or category", *HEADINGS.values()], rows)
    if videos.keys() != summary["videos"].keys():
        print("Seen videos trained graphmod's shipped weights, and count in no mean.")


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}"


def print_overview(videos: Sequence["Video"]) -> None:
    """A line per video: what was taken for its frames and its truth."""
    from graphmod.video.overview import overview

    headings = ["Video", "Frames", "Truth", "Moving", "Not scored", "Masks are read as"]
    print_table("", headings, [[overview(video) for video in videos]])


def print_plan(solves: Sequence["Solve"]) -> None:
    """A line per solve, then the totals."""
    for solve in solves:
        tested = ", ".join(solve.split.test)
        draw = f"density {solve.density}  repetition {solve.repetition}"
        print(one_line(f"{solve.learner}  split {solve.split.name}  {draw}  tests {tested}"))
    counts = ", ".join(f"{count} {name}" for name, count in Counter(solve.learner for solve in solves).items())
    print(f"{len(solves)} solves ({counts}) in {len({solve.split.name for solve in solves})} splits")


def print_status(status: dict[str, Any]) -> None:
    rows = [[name, f"{video['done']} of {video['frames']}"] for name, video in status["videos"].items()]
    print_table("", ["Video", "Frames done"], [rows, [[name, "failed"] for name in status["failures"]]])
    print("Stages:", ", ".join(f"{name} {state}" for name, state in status["stages"].items()))
    if status["solves"]:
        print(f"Solves: {status['solves']['done']} of {status['solves']['all']} done")
    print(
        f"Answers: {status['answers']}", *(f"Failed: {one_line(why)}" for why in status["failures"].values()), sep="\n"
    )
