"""Stage 4: gather what the report shows, and write it."""

from functools import partial
from typing import Any

import yaml

from graphmod.detection.first_pass import FirstPass
from graphmod.experiment.baselines import baseline_counts
from graphmod.experiment.footage import measure_videos
from graphmod.experiment.graph import graph_videos
from graphmod.experiment.masks import mask_keys
from graphmod.experiment.runs import read_runs, versions
from graphmod.experiment.sweep import load_regions
from graphmod.experiment.worst_frames import EXAMINED, worst_frames
from graphmod.pages import pictures
from graphmod.pages.render import render
from graphmod.runner import Runner
from graphmod.store.files import count_rows, read_table, write_bytes
from graphmod.store.fingerprint import fingerprint
from graphmod.store.text_tables import to_csv, to_latex
from graphmod.store.workspace import REPORT_TABLES, Workspace

_PICTURED = 24
"""Only this many of the worst videos get pictures, so that the page stays small on any dataset."""
_ROWS = 300
"""Most rows of a table on the page. Its CSV has all."""


def report_key(workspace: Workspace) -> str:
    manifest = workspace.manifest
    return fingerprint(manifest.stages["sweep"].key, workspace.config, manifest.failures, read_runs(workspace))


def write_report(workspace: Workspace, runner: Runner, metrics: dict[str, Any]) -> None:
    """Write the page and its tables, given the `metrics` of the written masks.

    A page that lacks figures, because some footage could not be read, is written again each time.
    """
    manifest, paths, config = workspace.manifest, workspace.paths, workspace.config
    scored, masks = metrics["videos"], mask_keys(workspace)
    pictured = sorted(scored, key=lambda name: scored[name]["f_measure"])[:_PICTURED]
    frames = measure_videos(workspace, runner, "Worst frames", worst_frames, {name: masks[name] for name in pictured})
    baselines = {
        name.upper(): measure_videos(workspace, runner, name.upper(), partial(_baseline, name), dict.fromkeys(scored))
        for name in config.baselines
    }
    unavailable = {name for name in pictured if name not in frames}.union(
        *(scored.keys() - f for f in baselines.values())
    )
    unavailable |= {name for name, row in scored.items() if row["jaccard"] is None}
    key = fingerprint(report_key(workspace), sorted(unavailable)) if unavailable else report_key(workspace)
    if workspace.is_current("report", key) and paths.report.exists():
        return
    from graphmod.experiment import report_tables as report  # pandas and matplotlib are slow to import.

    with workspace.stage("report", key):
        results = read_table(paths.results).to_pandas()
        ceilings = {v.name: load_regions(paths, v).ceiling() for v in manifest.videos if v.name in scored}
        davis = {title: {name: row[metric] for name, row in scored.items()} for metric, title in report.DAVIS.items()}
        tables = report.result_tables(results, {report.CEILING: ceilings, **davis, **baselines})
        runs = read_runs(workspace)
        stored = (read_table(paths.root / "runs" / name / "results.parquet").to_pandas() for name in runs)
        tables |= report.runs_table(runs, stored)
        for name in REPORT_TABLES:
            for suffix, write in ((".csv", to_csv), (".tex", to_latex)):
                path = paths.report.with_name(name + suffix)
                path.unlink(missing_ok=True)
                if name in tables:
                    write_bytes(path, write(list(tables[name].columns), tables[name].itertuples(index=False)))
        overall = tables["categories"].set_index("Category").loc[report.OVERALL] if "densities" in tables else {}
        page = render(
            "report",
            config=config,
            tables=tables,
            rows=_ROWS,
            chosen=report.CHOSEN,
            overall=[overall.get(column) for column in (report.CHOSEN, report.BEST, report.CEILING)],
            published=any(column in table for column in report.PUBLISHED for table in tables.values()),
            plot=len(overall) and pictures.data_uri(report.density_plot(tables["densities"]), "image/svg+xml"),
            frames=[{"video": name} | frame for name in pictured for frame in frames.get(name, ())],
            unavailable=sorted(unavailable),
            seen=sum(row.get("seen", False) for row in scored.values()),
            examined=EXAMINED,
            pictured=_PICTURED,
            videos=len(graph_videos(workspace)),
            nodes=count_rows(paths.vertices),
            solves=len(results.drop_duplicates(["split", "learner", "density", "repetition"])),
            backends=sorted({f"{row.learner} on {row.backend}" for row in results.itertuples()}),
            failures=list(manifest.failures.values()),
            stages=[(name, manifest.stages[name].seconds) for name in ("nodes", "graph", "sweep", "masks")],
            settings=yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False),
            versions=[f"{package} {version}" for package, version in versions().items()],
        )
        write_bytes(paths.report, page)


def _baseline(name: str, first_pass: FirstPass) -> float:
    return baseline_counts(name, first_pass.video, first_pass.timeline).metrics()["f_measure"]
