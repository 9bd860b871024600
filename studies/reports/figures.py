"""The report's figures."""

from collections.abc import Callable
from functools import partial
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from studies.analysis import behaviour
from studies.analysis.contrasts import Contrast, Kind
from studies.analysis.curves import chance_correct
from studies.analysis.evidence import HUMANS
from studies.analysis.regression import held_out
from studies.analysis.results import Results
from studies.design.bins import POOLED
from studies.reports import findings
from studies.reports.context import trait_name
from studies.reports.drawing import (
    GREY,
    MAX_PANELS,
    MAX_SERIES_WITH_BARS,
    MAX_VECTOR_POINTS,
    PEOPLE,
    WIDTH,
    Look,
    accuracy_axis,
    binned,
    canvas,
    grid,
    looks_for,
    plot_series,
    shifts,
    short,
)
from studies.reports.numbers import contestant_name, hundredths

MOST_ROWS_WHOLE = 6
NO_LINE: Look = {"linestyle": "none"}
DIFFERENCES = {
    Kind.PEOPLE_MODEL: "People − model (points)",
    Kind.CONDITIONS: "Difference in accuracy (points)",
    Kind.PARTICIPANTS: "Difference in accuracy (points)",
    Kind.MODELS: "Difference in accuracy (points)",
    Kind.INTERACTION: "Difference in people’s lead (points)",
}


def _looks(results: Results) -> dict[str, Look]:
    return {HUMANS: PEOPLE} | looks_for(results.evidence.models)


def _legend(looks: dict[str, Look]) -> dict[str, Look]:
    return {contestant_name(name): look for name, look in looks.items()}


def _by_contestant(table: pd.DataFrame, looks: dict[str, Look]) -> list[tuple[pd.DataFrame, Look]]:
    return [(rows, looks[name]) for name, rows in table.groupby("contestant", sort=False)]


def _gap_axis(axes: Axes, results: Results) -> None:
    edges = results.evidence.bins.edges
    axes.set(xlabel=f"Gap in {short(trait_name(results.evidence))}", xlim=(edges[0], edges[-1]))


def _by_gap(axes: Axes, results: Results, rows: pd.DataFrame, shown: pd.DataFrame, title: str) -> None:
    """`shown` is every panel's rows, so that the panels share a scale."""
    plot_series(axes, _by_contestant(rows, _looks(results)), "middle", "accuracy")
    accuracy_axis(axes, [shown["ci_low"].min(), shown["accuracy"].min()], "")
    _gap_axis(axes, results)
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
    table, looks, conditions = findings.overall(results).reset_index(), _looks(results), results.evidence.conditions
    if len(conditions) > 1:
        figure, (axes,) = canvas(1, 1, _legend(looks), height=1.65)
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
        _forest(pooled, list(_legend(looks)), [(rows.assign(place=place), look)], "accuracy")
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
    figure, panels = grid(len(names), _legend(_looks(results)))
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

    looks = {name: look | NO_LINE for name, look in _looks(results).items() if name in points}
    height = max(1.7, len(labels) * max(0.32, 0.085 * len(looks)))
    figure, (forest, by_bin) = canvas(2, 2, _legend(looks) if len(looks) > 1 else {}, height=height, left=1.35)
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
    _gap_axis(by_bin, results)
    return figure


def curves(results: Results) -> Figure:
    looks, seen, conditions = _looks(results), results.contest.pairs["gap"], results.evidence.conditions[:MAX_PANELS]
    figure, panels = grid(len(conditions), _legend(looks))
    table = binned(results.accuracy[results.accuracy["category"] == POOLED]).groupby(["contestant", "condition"])
    mean_gap = seen.groupby(results.contest.pairs["bin"]).mean().reindex(range(len(results.evidence.bins.intervals)))
    gaps = np.linspace(seen.min(), seen.max(), 200)
    for axes, condition in zip(panels, conditions, strict=True):
        accuracy_axis(axes, table["accuracy"].min(), "")
        floor = axes.get_ylim()[0]
        for place, fit in enumerate(results.curves[results.curves["condition"] == condition].itertuples()):
            look = looks[fit.contestant]
            line: Look = look | {"marker": ""}
            if len(looks) <= MAX_SERIES_WITH_BARS or fit.contestant == HUMANS:
                observed = table.get_group((fit.contestant, condition))["accuracy"]
                axes.plot(mean_gap, 100 * observed, clip_on=False, **look | NO_LINE)
            axes.plot(gaps, 100 * chance_correct(gaps, fit.sigma, fit.lapse), **line)
            if pd.notna(fit.threshold):
                height = floor + (100 - floor) * 0.035 * (len(looks) - place)
                if pd.notna(fit.ci_low) or pd.notna(fit.ci_high) or fit.note:
                    reach = np.nan_to_num(fit.ci_low, nan=gaps[0]), np.nan_to_num(fit.ci_high, nan=gaps[-1])
                    axes.hlines(height, *reach, look["color"], linewidth=0.8)
                axes.plot(fit.threshold, height, **look)
        axes.axhline(75, color=GREY, linewidth=0.6, zorder=1)
        axes.set_title(short(condition))
        _gap_axis(axes, results)
    return figure


def participants(results: Results) -> Figure:
    conditions = results.evidence.conditions
    looks = looks_for(conditions) if len(conditions) > 1 else {conditions[0]: PEOPLE}
    spread = {name: behaviour.participants(results.contest, name)["accuracy"].sort_values() for name in conditions}
    most = max(map(len, spread.values()))
    count = bool(most) + bool(len(results.response_times))
    figure, panels = canvas(count, count, looks if len(looks) > 1 else {})
    if most:
        # Ranked, since a histogram of scores out of 30 or so shows peaks that are not there.
        axes = panels[0]
        for name, accuracy in spread.items():
            dots: Look = looks[name] | NO_LINE | {"markersize": 2.5, "rasterized": most > MAX_VECTOR_POINTS}
            axes.plot(np.arange(1, len(accuracy) + 1), 100 * accuracy, clip_on=False, **dots)
        accuracy_axis(axes, [accuracy.min() for accuracy in spread.values()], "Participants, ranked")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        axes.set(title="Spread between people", xlim=(0, most + 1))
    if len(results.response_times):
        columns = {"lower_quartile_ms": "ci_low", "upper_quartile_ms": "ci_high", "median_ms": "median"}
        times, axes = binned(results.response_times).rename(columns=columns), panels[-1]
        times[list(columns.values())] /= 100_000  # The series are drawn as percentages, so this gives seconds.
        plot_series(
            axes, [(rows, looks[name]) for name, rows in times.groupby("condition", sort=False)], "middle", "median"
        )
        axes.set(title="Response time", ylabel="Seconds (median and quartiles)", ylim=(0, 1.08 * axes.get_ylim()[1]))
        _gap_axis(axes, results)
    return figure


def _scatters(results: Results, shown: dict[str, tuple[pd.Series, str]], ylabel: str) -> tuple[Figure, list[Axes]]:
    """A panel for each title: figures by item against the true values, and a remark."""
    evidence = results.evidence
    looks = {
        label: look | NO_LINE | {"markerfacecolor": "none", "markersize": 2.8, "markeredgewidth": 0.5}
        for label, look in looks_for(sorted(evidence.labels.unique())).items()
    }
    legend = {label or "no label": look for label, look in looks.items()} if len(looks) > 1 else {}
    columns = 1 if len(shown) == 1 else 2 if len(shown) in (2, 4) else 3
    height, width = {1: (3.0, 4.0), 2: (2.6, WIDTH), 3: (1.65, WIDTH)}[columns]
    figure, panels = canvas(len(shown), columns, legend, height=height, width=width)
    for axes, (title, (figures, remark)) in zip(panels, shown.items(), strict=True):
        true, labels = evidence.items.loc[figures.index, "value"], evidence.labels[figures.index]
        for label, look in looks.items():
            many = len(true) > MAX_VECTOR_POINTS
            axes.plot(true[labels == label], figures[labels == label], alpha=0.75, rasterized=many, **look)
        axes.text(0.04, 0.97, remark, transform=axes.transAxes, va="top")
        axes.set(title=short(title, 66 // columns), xlabel=f"True {short(trait_name(evidence), 18)}", ylabel=ylabel)
    return figure, panels


def predicted_against_true(results: Results) -> Figure:
    """Of many, the first model in each condition and each model in the first."""
    evidence, fits = results.evidence, results.regression.drop_duplicates(["model", "condition"])
    if len(fits) > MAX_PANELS:
        fits = fits[(fits["model"] == fits["model"].iloc[0]) | (fits["condition"] == evidence.conditions[0])][
            :MAX_PANELS
        ]
    shown = {
        ", ".join(filter(None, [contestant_name(fit.model), fit.condition])): (
            held_out(evidence, fit.condition)[fit.model],
            f"r = {hundredths(fit.r)}\nMAE = {hundredths(fit.mae)}",
        )
        for fit in fits.itertuples()
    }
    figure, panels = _scatters(results, shown, f"Predicted {short(trait_name(evidence), 18)}")
    for axes in panels:
        span = min(axes.get_xlim()[0], axes.get_ylim()[0]), max(axes.get_xlim()[1], axes.get_ylim()[1])
        axes.plot(span, span, color=GREY, linewidth=0.6, zorder=1)
        axes.set(xlim=span, ylim=span, aspect="equal")
    return figure


def _sound_scales(results: Results) -> pd.DataFrame:
    summary = results.perception.summary
    return summary[(summary["contestant"] == HUMANS) & ~summary["too_sparse"]][:MAX_PANELS] if len(summary) else summary


def perceived_scale(results: Results) -> Figure:
    scale = results.perception.scale.set_index("item")
    shown = {
        fit.condition or "People": (scale.loc[scale["condition"] == fit.condition, "score"], f"r = {hundredths(fit.r)}")
        for fit in _sound_scales(results).itertuples()
    }
    return _scatters(results, shown, "Perceived (log-odds)")[0]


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
        perceived_scale: len(_sound_scales(results)),
    }
    figures: dict[str, Callable[[], Figure]] = {
        draw.__name__: partial(draw, results) for draw, applies in possible.items() if applies
    }
    for kind in {verdict.contrast.kind: None for verdict in results.verdicts if verdict.pairs}:
        figures["difference" if kind == Kind.PEOPLE_MODEL else f"difference_{kind}"] = partial(
            difference, results, kind
        )
    return figures
