"""Stage 4: gather what the report shows, and write it."""

import platform
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from typing import NamedTuple

import cv2
import numpy as np
import yaml

from graphmod.detection.first_pass import FirstPass
from graphmod.detection.recognising import first_passes_of
from graphmod.experiment.baselines import baseline_counts
from graphmod.experiment.graph import graph_videos
from graphmod.experiment.metrics import Counts
from graphmod.experiment.sweep import load_regions
from graphmod.pages import pictures
from graphmod.pages.render import render
from graphmod.progress import progress
from graphmod.runner import Runner
from graphmod.store.files import count_rows, read_table, write_bytes
from graphmod.store.fingerprint import fingerprint
from graphmod.store.text_tables import to_csv, to_latex
from graphmod.store.workspace import Workspace
from graphmod.threads import in_threads
from graphmod.video.images import read_mask

EXAMINED = 200
"""Frames per video among which the worst are looked for. It bounds the time on a long one."""
SHOWN = 2
"""Worst frames shown per video."""
_PACKAGES = ("graphmod", "torch", "dgl", "ray", "detectron2", "transformers", "numpy", "scipy", "numba", "av")


class Frame(NamedTuple):
    video: str
    number: int
    wrong: int
    picture: str


@dataclass(frozen=True)
class Inspect:
    baselines: Sequence[str]

    def __call__(self, first_pass: FirstPass) -> tuple[str, list[Frame], dict[str, float]]:
        """A video's name, its worst frames and each baseline's F."""
        video, timeline = first_pass.video, first_pass.timeline
        worst: list[tuple[int, int, np.ndarray, np.ndarray]] = []
        assert video.truth
        labelled = [index for index in range(timeline.count) if video.truth.covers(video.frames.number(index))]
        indices = labelled[:: -(-len(labelled) // EXAMINED)]
        for index, truth in zip(indices, video.read_truth(timeline, indices), strict=True):
            if truth is not None:
                marked = read_mask(first_pass.paths.mask(video.name, index)) > 0
                counts = Counts.of(marked, truth)
                worst = sorted([*worst, (-counts.fp - counts.fn, index, marked, truth)])[:SHOWN]
        frames = []
        for wrong, index, marked, truth in worst:
            (frame,) = video.frames.read(timeline, [index])
            strip = np.hstack([frame, cv2.cvtColor(truth, cv2.COLOR_GRAY2RGB), pictures.errors(frame, marked, truth)])
            frames.append(Frame(video.name, index + 1, -wrong, pictures.data_uri(pictures.jpeg(strip, 960))))
        figures = {name: baseline_counts(name, video, timeline).metrics()["f_measure"] for name in self.baselines}
        return video.name, frames, figures


def report_key(workspace: Workspace) -> str:
    return fingerprint(workspace.manifest.stages["sweep"].key, workspace.config, workspace.manifest.failures)


def write_report(workspace: Workspace, runner: Runner) -> None:
    manifest, paths, config = workspace.manifest, workspace.paths, workspace.config
    key = report_key(workspace)
    if workspace.is_current("report", key) and paths.report.exists():
        return
    from graphmod.experiment import report_tables as report

    with workspace.stage("report", key):
        results = read_table(paths.results).to_pandas()
        ranked = list(results[results.chosen].dropna(subset="f_measure").sort_values("f_measure").video)
        first_passes = {
            name: first_pass
            for name, first_pass in first_passes_of(workspace).items()
            if name in ranked and first_pass.video.truth
        }
        tested = [video for video in manifest.videos if video.name in ranked]
        extras = {report.CEILING: {video.name: load_regions(paths, video).ceiling() for video in tested}}
        frames: dict[str, list[Frame]] = {}
        with progress("Report", len(first_passes)) as advance:
            spread = runner.map if runner.clustered or config.baselines else in_threads  # Too light to wait for Ray.
            for name, frames[name], figures in spread(Inspect(config.baselines), list(first_passes.values())):
                for baseline, figure in figures.items():
                    extras.setdefault(baseline.upper(), {})[name] = figure
                advance(1)
        tables = report.result_tables(results, extras)
        for name in ("categories", "videos", "densities"):
            for suffix, write in ((".csv", to_csv), (".tex", to_latex)):
                path = paths.report.with_name(name + suffix)
                path.unlink(missing_ok=True)
                if tables:
                    write_bytes(path, write(list(tables[name].columns), tables[name].itertuples(index=False)))
        overall = tables["categories"].set_index("Category").loc[report.OVERALL] if tables else {}
        page = render(
            "report",
            config=config,
            tables=tables,
            chosen=report.CHOSEN,
            overall=[overall.get(column) for column in (report.CHOSEN, report.BEST, report.CEILING)],
            published=any(column in table for column in report.PUBLISHED for table in tables.values()),
            plot=tables and pictures.data_uri(report.density_plot(tables["densities"]), "image/svg+xml"),
            frames=[frame for name in ranked for frame in frames.get(name, ())],
            unavailable=[name for name in ranked if name not in first_passes],
            examined=EXAMINED,
            videos=len(graph_videos(workspace)),
            nodes=count_rows(paths.vertices),
            solves=len(results.drop_duplicates(["split", "learner", "density", "repetition"])),
            backends=sorted({f"{row.learner} on {row.backend}" for row in results.itertuples()}),
            failures=manifest.failures.values(),
            stages=[(name, manifest.stages[name].seconds) for name in ("nodes", "graph", "sweep", "masks")],
            settings=yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False),
            versions=_versions(),
        )
        write_bytes(paths.report, page)


def _versions() -> list[str]:
    lines = [f"python {platform.python_version()}", f"opencv {cv2.__version__}"]
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            lines.append(f"{package} {metadata.version(package)}")
    return lines
