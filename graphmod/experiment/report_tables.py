"""The report's tables and plot, from a sweep's results."""

import io
import warnings
from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from graphmod.experiment import published
from graphmod.experiment.cdnet import FOLD_OF
from graphmod.video.names import stem

CHOSEN, MEAN, SPREAD = "F (chosen on validation)", "Mean of repetitions", "SD of repetitions"
BEST, CEILING = "Best per test video (optimistic)", "Segmenter ceiling"
OVERALL = "Overall (mean of categories)"
PUBLISHED = [f"{method} (published)" for method in published.METHODS]
_LEARNERS = {"gcn": ("GCN", "#d1495b"), "spline": ("Spline", "#00798c")}


def result_tables(results: pd.DataFrame, extras: Mapping[str, Mapping[str, float]]) -> dict[str, pd.DataFrame]:
    """Tables `categories`, `videos` and `densities`. `extras` holds further columns, each as F by video."""
    scored = results.dropna(subset="f_measure")
    if scored.empty:
        return {}
    chosen = scored[scored.chosen].set_index("video").sort_index()
    siblings = scored.merge(chosen.reset_index()[["video", "split", "learner", "density"]])
    repeated = siblings.pivot(index="video", columns="repetition", values="f_measure")
    figures = pd.DataFrame({CHOSEN: chosen.f_measure, BEST: scored.groupby("video").f_measure.max(), **extras})

    def table(columns: pd.DataFrame, repetitions: pd.DataFrame) -> pd.DataFrame:
        columns = columns.copy()
        columns.insert(1, MEAN, repetitions.mean(axis=1))
        columns.insert(2, SPREAD, repetitions.std(axis=1))
        return columns

    videos = table(figures, repeated)
    ucsd = chosen.index[chosen.category == "ucsd"]
    videos = videos.join(_published({name: published.UCSD.get(stem(name)) for name in ucsd}))
    videos.insert(0, "Run", [f"{row.learner}, {row.density:g}" for row in chosen.itertuples()])
    by_category = [frame.groupby(chosen.category).mean() for frame in (figures, repeated)]
    cdnet = chosen.category[[stem(name) in map(stem, FOLD_OF) for name in chosen.index]].unique()
    known = {name: published.CDNET.get(name.lower()) for name in cdnet}
    known["ucsd"] = videos.loc[ucsd].reindex(columns=PUBLISHED).mean(skipna=False).tolist() if len(ucsd) else None
    nine = [name for name in cdnet if known[name]]
    papers = _published(known)
    totals = {OVERALL: by_category[0].index}
    if nine:
        label = "Papers' nine categories" + (f" ({len(nine)} present)" if len(nine) < len(published.NINE) else "")
        totals[label] = nine
        papers.loc[label] = papers.loc[nine].mean()
    for label, members in totals.items():
        for frame in by_category:
            frame.loc[label] = frame.loc[members].mean()
    categories = table(*by_category).join(papers)
    tables = {"categories": categories.rename_axis("Category"), "videos": videos.rename_axis("Video")}
    return {name: t.dropna(axis=1, how="all").reset_index() for name, t in tables.items()} | {
        "densities": _densities(scored)
    }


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
            label, colour = _LEARNERS[str(learner)]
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
