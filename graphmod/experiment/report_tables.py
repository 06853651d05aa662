"""The report's tables and plot, from a sweep's results."""

import io
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from graphmod.experiment import published
from graphmod.experiment.cdnet import is_in_category
from graphmod.experiment.runs import deciding_settings
from graphmod.video.names import stem

CHOSEN, MEAN, SPREAD = "F (chosen on validation)", "Mean of repetitions", "SD of repetitions"
BEST, CEILING = "Best per test video (optimistic)", "Segmenter ceiling"
OVERALL = "Overall (mean of categories)"
PUBLISHED = [f"{method} (published)" for method in published.METHODS]
SEEN = "Seen videos, left out"
DAVIS = {"jaccard": "J", "boundary_f": "Boundary F"}
_LEARNERS = {"gcn": ("GCN", "#d1495b"), "spline": ("Spline", "#00798c"), "inductive": ("Inductive", "#edae49")}


def result_tables(results: pd.DataFrame, extras: Mapping[str, Mapping[str, float | None]]) -> dict[str, pd.DataFrame]:
    """Tables `videos`, `categories` and, if any video is unseen, `densities`. `extras` are further columns, by video.

    Means are over unseen videos. One is blank if any of its videos lacks the figure, so all cover the same videos.
    """
    scored = results.dropna(subset="f_measure")
    if scored.empty:
        return {}
    chosen, repeated = _chosen(scored)
    best = scored.groupby("video").f_measure.max()
    figures = pd.DataFrame({CHOSEN: chosen.f_measure, BEST: best, **extras}, chosen.index, dtype=float)
    ucsd = chosen.index[chosen.category == "ucsd"]
    papers = _published({name: published.UCSD.get(stem(name)) for name in ucsd})
    videos = _with_spread(figures, repeated).join(papers)
    videos.insert(0, "Run", [f"{row.learner}, {row.density:g}" for row in chosen.itertuples()])

    unseen = chosen[~chosen.seen]
    by_category = [_category_means(frame, unseen) for frame in (figures, repeated)]
    ours = unseen.groupby("category").groups.items()
    cdnet = [name for name, members in ours if all(is_in_category(video, name) for video in members)]
    nine = {name: published.CDNET[name.lower()] for name in cdnet if name.lower() in published.CDNET}
    papers = pd.concat([_published(nine), _category_means(papers.reindex(ucsd), unseen).dropna()])
    totals = {OVERALL: by_category[0].index}
    if nine:
        label = "Papers' nine categories" + (f" ({len(nine)} present)" if len(nine) < len(published.NINE) else "")
        totals[label] = list(nine)
        papers.loc[label] = papers.loc[list(nine)].mean()
    for label, members in totals.items():
        for frame in by_category:
            frame.loc[label] = frame.loc[members].mean(skipna=False)
    categories = _with_spread(*by_category).join(papers)
    if chosen.seen.any():
        videos.insert(0, "Seen", chosen.seen.map({True: "seen", False: ""}))
        left_out = chosen.seen.groupby(chosen.category).sum()
        categories = categories.reindex([*left_out.index, *totals])
        counts = [*left_out, *(chosen.seen.sum() if t == OVERALL else left_out[totals[t]].sum() for t in totals)]
        categories.insert(0, SEEN, counts)
    tables = {"categories": categories.rename_axis("Category"), "videos": videos.rename_axis("Video")}
    tables = {name: table.dropna(axis=1, how="all").reset_index() for name, table in tables.items()}
    return tables | ({"densities": _densities(scored[~scored.seen])} if len(unseen) else {})


def runs_table(runs: Mapping[str, dict[str, Any]], results: Iterable[pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Table `runs`, from each one's record and results: its overall figures, and the settings in which runs differ."""
    settings = {name: deciding_settings(run["settings"]) for name, run in runs.items()}
    texts = pd.DataFrame.from_dict(settings, "index", object).map(str)
    rows = []
    for (name, run), table in zip(runs.items(), results, strict=True):
        if overall := run["metrics"]["overall"]:
            chosen, repeated = _chosen(table.dropna(subset="f_measure"))
            repetitions = _category_means(repeated, chosen[~chosen.seen]).mean(skipna=False)
            differences = "; ".join(f"{key}={text}" for key, text in texts.loc[name, texts.nunique() > 1].items())
            rows.append(
                {"Run": name, "Unseen videos": (~chosen.seen).sum(), SEEN: chosen.seen.sum() or None}
                | {CHOSEN: overall["f_measure"], MEAN: repetitions.mean(), SPREAD: repetitions.std()}
                | {title: overall[metric] for metric, title in DAVIS.items()}
                | {"Finished": run["finished"], "Settings that differ": differences or None}
            )
    return {"runs": pd.DataFrame(rows).dropna(axis=1, how="all")} if rows else {}


def _chosen(scored: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """By video: the row of its chosen solve, and the F of each repetition of that solve's learner and density."""
    chosen = scored[scored.chosen].set_index("video").sort_index()
    siblings = scored.merge(chosen.reset_index()[["video", "split", "learner", "density"]])
    return chosen, siblings.pivot(index="video", columns="repetition", values="f_measure")


def _category_means(figures: pd.DataFrame, videos: pd.DataFrame) -> pd.DataFrame:
    figures = figures[figures.index.isin(videos.index)]
    categories = videos.category[figures.index]
    return figures.groupby(categories).mean().mask(figures.isna().groupby(categories).any())


def _with_spread(figures: pd.DataFrame, repetitions: pd.DataFrame) -> pd.DataFrame:
    figures = figures.copy()
    figures.insert(1, MEAN, repetitions.mean(axis=1))
    figures.insert(2, SPREAD, repetitions.std(axis=1))
    return figures


def _published(rows: Mapping[str, object]) -> pd.DataFrame:
    return pd.DataFrame.from_dict({k: row for k, row in rows.items() if row}, "index", float, PUBLISHED)


def _densities(scored: pd.DataFrame) -> pd.DataFrame:
    """F of each category, and overall, for each learner and density: mean and SD over repetitions."""
    run = ["learner", "density", "repetition"]
    categories = scored.groupby([*run, "category", "video"]).f_measure.mean().groupby([*run, "category"]).mean()
    overall = categories.groupby(run).mean().reset_index().assign(category="Overall")
    together = pd.concat([overall, categories.reset_index()])
    table = (
        together.groupby(["category", "learner", "density"], sort=False).f_measure.agg(["mean", "std"]).reset_index()
    )
    table["density"] = table.density.map("{:g}".format)
    return table.set_axis(["Category", "Learner", "Density", MEAN, SPREAD], axis=1)


def density_plot(densities: pd.DataFrame) -> bytes:
    """GraphMOD-Net's Figure 3 as SVG: F against label density, overall and in up to 15 categories."""
    names = sorted(densities.Category.unique(), key=lambda name: (name != "Overall", name))[:16]
    columns = min(4, len(names))
    figure = Figure((2.8 * columns, 2.3 * -(-len(names) // columns)), layout="constrained")
    for at, name in enumerate(names, 1):
        axes = figure.add_subplot(-(-len(names) // columns), columns, at, xscale="log", ylim=(0, 1))
        for learner, line in densities[densities.Category == name].groupby("Learner"):
            label, colour = _LEARNERS.get(str(learner), (learner, None))
            percent = 100 * line.Density.astype(float)
            axes.errorbar(percent, line[MEAN], line[SPREAD].fillna(0), label=label, color=colour, marker=".", capsize=2)
        axes.xaxis.set_major_formatter("{x:g}%")
        axes.xaxis.set_minor_formatter("")
        axes.set_title(name[:32], fontsize=10, parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    figure.axes[0].legend(frameon=False, loc="lower right")
    figure.supxlabel("Labelled share", fontsize=10)
    figure.supylabel("F-measure", fontsize=10)
    svg = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # A name may need a glyph that the font lacks.
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()
