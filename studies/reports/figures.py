"""The figures that compare contestants, and the list of all of a report's figures."""

from collections.abc import Callable
from functools import partial
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from studies.analysis import behaviour
from studies.analysis.contrasts import Contrast, Kind
from studies.analysis.evidence import HUMANS
from studies.analysis.results import Results
from studies.design.bins import POOLED
from studies.reports import findings
from studies.reports.detail_figures import curves, participants, perceived_scale, predicted_against_true, sound_scales
from studies.reports.drawing import (
    GREY,
    MAX_PANELS,
    MAX_SERIES_WITH_BARS,
    NO_LINE,
    Look,
    accuracy_axis,
    binned,
    canvas,
    contestant_looks,
    gap_axis,
    grid,
    named,
    plot_series,
    shifts,
    short,
)
from studies.reports.numbers import contestant_name

MOST_ROWS_WHOLE = 6
DIFFERENCES = {
    Kind.PEOPLE_MODEL: "People − model (points)",
    Kind.CONDITIONS: "Difference in accuracy (points)",
    Kind.PARTICIPANTS: "Difference in accuracy (points)",
    Kind.MODELS: "Difference in accuracy (points)",
    Kind.INTERACTION: "Difference in people’s lead (points)",
}


def _by_contestant(table: pd.DataFrame, looks: dict[str, Look]) -> list[tuple[pd.DataFrame, Look]]:
    return [(rows, looks[name]) for name, rows in table.groupby("contestant", sort=False)]


def _by_gap(axes: Axes, results: Results, rows: pd.DataFrame, shown: pd.DataFrame, title: str) -> None:
    """`shown` is every panel's rows, so that the panels share a scale."""
    plot_series(axes, _by_contestant(rows, contestant_looks(results)), "middle", "accuracy")
    accuracy_axis(axes, [shown["ci_low"].min(), shown["accuracy"].min()], "")
    gap_axis(axes, results)
    axes.set_title(short(title))


def _shown_categories(results: Results) -> list[str]:
    """`all`, then the categories with answers: those with the most, if there are too many to draw."""
    table = results.accuracy
    pairs = table[table["bin_low"].isna()].groupby("category", sort=False)["pairs"].max()
    return list(pairs.index[pairs.index.isin(pairs[pairs > 0].nlargest(MAX_PANELS).index)])


def _forest(axes: Axes, labels: list[str], series: list[tuple[pd.DataFrame, Look]], value: str) -> None:
    """Each series' rows have a `place` among the labels."""
    for (rows, look), shift in zip(series, shifts(len(series)), strict=True):
        axes.hlines(rows["place"] + shift, 100 * rows["ci_low"], 100 * rows["ci_high"], look["color"], linewidth=0.9)
        axes.plot(100 * rows[value], rows["place"] + shift, clip_on=False, **look | NO_LINE)
    axes.set_yticks(range(len(labels)), [fill(short(label, 34), 18) for label in labels])
    axes.set_ylim(len(labels) - 0.5, -0.5)


def overview(results: Results) -> Figure:
    table, looks, conditions = (
        findings.overall(results).reset_index(),
        contestant_looks(results),
        results.evidence.conditions,
    )
    if len(conditions) > 1:
        figure, (axes,) = canvas(1, 1, named(looks), height=1.65)
        series = _by_contestant(table.assign(place=pd.Index(conditions).get_indexer(table["condition"])), looks)
        for (rows, look), shift in zip(series, shifts(len(series)) / (1 if len(series) > 3 else 2), strict=True):
            plot_series(axes, [(rows.assign(place=rows["place"] + shift), look | NO_LINE)], "place", "accuracy")
        accuracy_axis(axes, [*table["ci_low"], *table["accuracy"]], "")
        width = 90 // len(conditions)
        axes.set_xticks(range(len(conditions)), [fill(short(name, 2 * width - 4), width) for name in conditions])
        axes.set_xlim(-0.5, len(conditions) - 0.5)
        return figure
    figure, (pooled, by_gap) = canvas(2, 2, {}, height=1.8, left=1.35)
    for place, (rows, look) in enumerate(_by_contestant(table, looks)):
        _forest(pooled, list(named(looks)), [(rows.assign(place=place), look)], "accuracy")
    pooled.axvline(50, color=GREY, linewidth=0.6, linestyle=(0, (1, 2)))
    pooled.set(title="All pairs", xlabel="Accuracy (%)", xlim=(min(45, pooled.get_xlim()[0]), 100))
    rows = binned(results.accuracy[results.accuracy["category"] == POOLED])
    _by_gap(by_gap, results, rows, rows, "By difficulty")
    return figure


def accuracy_by_bin(results: Results) -> Figure:
    """A panel for each category or, where there are several, for each condition."""
    table = binned(results.accuracy)
    if len(results.evidence.conditions) > 1:
        table, column, names = table[table["category"] == POOLED], "condition", results.evidence.conditions[:MAX_PANELS]
    else:
        column, names = "category", tuple(_shown_categories(results))
    figure, panels = grid(len(names), named(contestant_looks(results)))
    for axes, name in zip(panels, names, strict=True):
        title = "All pairs" if (column, name) == ("category", POOLED) else name
        _by_gap(axes, results, table[table[column] == name], table[table[column].isin(names)], title)
    return figure


def _rows_of(results: Results, contrast: Contrast) -> pd.DataFrame:
    table = results.contrasts
    return table[np.all([table[name] == value for name, value in vars(contrast).items()], axis=0)]


def _row_and_series(contrast: Contrast) -> tuple[str, str]:
    """Where a contrast stands in its forest plot, and whose look it takes."""
    match contrast.kind:
        case Kind.PEOPLE_MODEL | Kind.MODELS:
            return contrast.condition, contrast.second
        case Kind.PARTICIPANTS:
            return ", ".join(filter(None, [findings.label(contrast), contrast.condition])), HUMANS
    return findings.label(contrast), contrast.contestant


def difference(results: Results, kind: Kind) -> Figure:
    """Contrasts of one kind over all pairs, and one row of them by bin. Of many, only those with the first side."""
    contrasts = [verdict.contrast for verdict in results.verdicts if verdict.contrast.kind == kind]
    lead = results.primary.contrast if results.primary and results.primary.contrast in contrasts else contrasts[0]
    drawn: dict[str, dict[str, pd.DataFrame]] = {}
    if kind == Kind.MODELS or len({_row_and_series(each)[0] for each in contrasts}) > MOST_ROWS_WHOLE:
        contrasts = [each for each in contrasts if each.first == lead.first]
    for contrast in contrasts:
        row, series = _row_and_series(contrast)
        drawn.setdefault(row, {})[series] = _rows_of(results, contrast)
    lead_row, lead_series = _row_and_series(lead)
    if len(drawn) == 1:
        labels = _shown_categories(results)
        points = {
            name: rows.assign(place=pd.Index(labels).get_indexer(rows["category"]))
            for name, rows in drawn[lead_row].items()
        }
    else:
        labels = list(drawn)[:MAX_PANELS]
        placed = [
            rows[rows["category"] == POOLED].assign(place=place, series=name)
            for place, row in enumerate(labels)
            for name, rows in drawn[row].items()
        ]
        points = dict(iter(pd.concat(placed).groupby("series", sort=False)))

    looks = {name: look | NO_LINE for name, look in contestant_looks(results).items() if name in points}
    height = max(1.7, len(labels) * max(0.32, 0.085 * len(looks)))
    figure, (forest, by_bin) = canvas(2, 2, named(looks) if len(looks) > 1 else {}, height=height, left=1.35)
    pooled = [(rows[rows["bin_low"].isna() & (rows["place"] >= 0)], looks[name]) for name, rows in points.items()]
    _forest(forest, labels, pooled, "difference")
    forest.axvspan(-results.evidence.margin, results.evidence.margin, color="#ececec", linewidth=0, zorder=0)
    forest.axvline(0, color=GREY, linewidth=0.6, zorder=1)
    label = (
        f"{short(contestant_name(lead.first), 18)} − other model (points)" if kind == Kind.MODELS else DIFFERENCES[kind]
    )
    forest.set(title=short(lead_row or "By category", 40) if len(drawn) == 1 else "All pairs", xlabel=label)

    few = drawn[lead_row] if len(looks) <= MAX_SERIES_WITH_BARS else {lead_series: drawn[lead_row][lead_series]}
    plot_series(
        by_bin,
        [(binned(rows[rows["category"] == POOLED]), looks[name]) for name, rows in few.items()],
        "middle",
        "difference",
    )
    by_bin.axhline(0, color=GREY, linewidth=0.6, zorder=1)
    by_bin.set(title=short(f"By bin: {lead_row}" if lead_row else "By bin", 36), ylabel="Points")
    gap_axis(by_bin, results)
    return figure


def figures_for(results: Results) -> dict[str, Callable[[], Figure]]:
    """How to draw each figure that these results have something for, by its file name."""
    answered = len(results.contest.answers) > 0
    spread = any(len(behaviour.participants(results.contest, name)) for name in results.evidence.conditions)
    possible = {
        overview: answered,
        accuracy_by_bin: answered,
        curves: results.curves["sigma"].notna().any(),
        participants: spread or len(results.response_times),
        predicted_against_true: len(results.regression),
        perceived_scale: len(sound_scales(results)),
    }
    figures: dict[str, Callable[[], Figure]] = {
        draw.__name__: partial(draw, results) for draw, applies in possible.items() if applies
    }
    for kind in {verdict.contrast.kind: None for verdict in results.verdicts if verdict.pairs}:
        figures["difference" if kind == Kind.PEOPLE_MODEL else f"difference_{kind}"] = partial(
            difference, results, kind
        )
    return figures
