"""The report's figures. Contestants differ in marker and dash as well as in colour, for greyscale and for all eyes."""

import warnings
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path
from textwrap import fill
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from studies.analysis.behaviour import people
from studies.analysis.curves import chance_correct
from studies.analysis.evidence import HUMANS
from studies.analysis.regression import held_out
from studies.analysis.results import Results
from studies.design.bins import POOLED
from studies.reports.context import trait_name
from studies.reports.wording import number

FORMATS = ("svg", "pdf", "png")
WIDTH = 7.0  # inches: two journal columns
Look = dict[str, Any]
MAX_PANELS = 12
MAX_VECTOR_POINTS = 5000
GREY = "#767676"
# Okabe and Ito's palette.
COLOURS = ["#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.8,
    "lines.markeredgewidth": 0.9,
    "legend.frameon": False,
    "legend.handlelength": 3,
    "text.parse_math": False,  # a dollar in a label is a dollar
    "svg.fonttype": "none",
    "svg.hashsalt": "pairlab",
    "pdf.fonttype": 42,  # journals refuse the default, type 3
    "savefig.dpi": 300,
}
SAVE_OPTIONS: dict[str, Look] = {
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
    "png": {"pil_kwargs": {"compress_level": 2}},
}


def _short(text: str, length: int = 26) -> str:
    """Cut from the middle, since the names of related models differ at either end."""
    return text if len(text) <= length else f"{text[: length // 2]}…{text[1 - length // 2 :]}"


def _name(contestant: str, length: int = 26) -> str:
    return {HUMANS: "People", "model": "Model"}.get(contestant, _short(contestant, length))


def _looks(results: Results) -> dict[str, Look]:
    looks: dict[str, Look] = {HUMANS: {"color": "black", "marker": "o", "linestyle": "-"}}
    others = zip(results.evidence.models, cycle(COLOURS), cycle("s^Dv<>p"), cycle(["--", ":", "-."]))
    for model, colour, marker, dash in others:
        looks[model] = {"color": colour, "marker": marker, "linestyle": dash, "markerfacecolor": "white"}
    return looks


def _canvas(
    panels: int, columns: int, legend: dict[str, Look], *, height: float = 2.1, left: float = 0.6
) -> tuple[Figure, list[Axes]]:
    """Margins are fixed, in inches: automatic layout would draw each figure twice more."""
    rows, top, bottom, between = -(-panels // columns), 0.45 + 0.17 * -(-len(legend) // 3), 0.45, 0.72
    total = top + bottom + rows * height + (rows - 1) * between
    figure = Figure(figsize=(WIDTH, total))
    across = (WIDTH - left - 0.15 - 0.65 * (columns - 1)) / columns
    grid = figure.add_gridspec(
        rows, columns, left=left / WIDTH, right=1 - 0.15 / WIDTH, top=1 - top / total, bottom=bottom / total,
        wspace=0.65 / across, hspace=between / height,
    )  # fmt: skip
    axes = [figure.add_subplot(grid[index]) for index in range(panels)]
    for panel in axes:
        panel.xaxis.set_major_locator(MaxNLocator(8 if across > 2.6 else 6, steps=[1, 2, 5, 10]))
        panel.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    if legend:
        handles = [axes[0].plot([], [], **look)[0] for look in legend.values()]
        names = [_name(name) for name in legend]
        figure.legend(handles, names, loc="upper center", bbox_to_anchor=(0.5, 1 - 0.12 / total), ncols=3)
    return figure, axes


def _series(table: pd.DataFrame, looks: dict, step: float) -> Iterator[tuple[pd.DataFrame, Look, float]]:
    """Each contestant's rows and look, and a shift that keeps its intervals clear of the others'."""
    for place, (name, look) in enumerate(looks.items()):
        shift = (place - (len(looks) - 1) / 2) * step * min(0.2, 0.7 / len(looks))
        yield table[table.iloc[:, 0] == name], look, shift


def _points(axes: Axes, table: pd.DataFrame, x: str, y: str, looks: dict, *, joined: bool = True) -> None:
    places = np.unique(table[x])
    for rows, look, shift in _series(table, looks, np.ptp(places) / max(len(places) - 1, 9) or places[0] / 5):
        at = rows[x].to_numpy() + shift
        axes.vlines(at, 100 * rows["ci_low"], 100 * rows["ci_high"], look["color"], linewidth=0.7, alpha=0.6)
        axes.plot(at, 100 * rows[y], clip_on=False, **(look if joined else look | {"linestyle": "none"}))


def _accuracy_axis(axes: Axes, shown: pd.DataFrame, xlabel: str) -> None:
    floor = np.nanmin([0.45, shown["ci_low"].min(), shown["accuracy"].min()])
    axes.axhline(50, color=GREY, linewidth=0.6, linestyle=(0, (1, 2)))
    axes.set(ylim=(max(0, 100 * floor - 2), 100), xlabel=xlabel, ylabel="Accuracy (%)")


def _binned(table: pd.DataFrame) -> pd.DataFrame:
    table = table[table["bin_low"].notna()]
    return table.assign(middle=(table["bin_low"] + table["bin_high"]) / 2)


def _gap_label(results: Results) -> str:
    return f"Gap in {_short(trait_name(results.evidence))}"


def _gap_range(results: Results) -> tuple[float, float]:
    return results.evidence.bins.edges[0], results.evidence.bins.edges[-1]


def _shown_categories(results: Results) -> list[str]:
    """`all`, then the categories with answers: those with the most, if there are too many to draw."""
    table = results.cells.accuracy
    pairs = table[(table["contestant"] == HUMANS) & table["bin_low"].isna()].set_index("category")["pairs"]
    return list(pairs.index[pairs.index.isin(pairs[pairs > 0].nlargest(MAX_PANELS).index)])


def accuracy_by_bin(results: Results) -> Figure:
    names, looks = _shown_categories(results), _looks(results)
    table = _binned(results.cells.accuracy)
    columns = 1 if len(names) == 1 else 2 if len(names) <= 8 else 3
    figure, panels = _canvas(
        len(names), columns, looks, height={1: 2.8, 2: 2.0 if len(names) <= 4 else 1.45, 3: 1.45}[columns]
    )
    for axes, name in zip(panels, names, strict=True):
        _points(axes, table[table["category"] == name], "middle", "accuracy", looks)
        _accuracy_axis(axes, table[table["category"].isin(names)], _gap_label(results))
        axes.set(title="All pairs" if name == POOLED else _short(name), xlim=_gap_range(results))
    return figure


def difference(results: Results) -> Figure:
    table, names = results.cells.difference, _shown_categories(results)
    looks = {name: look | {"linestyle": "none"} for name, look in _looks(results).items() if name != HUMANS}
    figure, (forest, by_bin) = _canvas(
        2, 2, looks if len(looks) > 1 else {}, height=max(2.1, 0.3 * len(names)), left=1.1
    )
    margin, label = results.evidence.margin, "People − model (points)"
    pooled = table[table["bin_low"].isna() & table["category"].isin(names)]
    for rows, look, shift in _series(pooled, looks, 1):
        at = np.arange(len(names)) + shift
        forest.hlines(at, 100 * rows["ci_low"], 100 * rows["ci_high"], look["color"])
        forest.plot(100 * rows["difference"], at, **look)
    forest.axvspan(-margin, margin, color="#ececec", linewidth=0, zorder=0)
    forest.axvline(0, color=GREY, linewidth=0.6, zorder=1)
    forest.set_yticks(range(len(names)), [fill(_short(name, 30), 16) for name in names])
    forest.set(title="By category", xlabel=label, ylim=(len(names) - 0.5, -0.5))
    _points(by_bin, _binned(table[table["category"] == POOLED]), "middle", "difference", looks)
    by_bin.axhline(0, color=GREY, linewidth=0.6, zorder=1)
    by_bin.set(title="By bin", xlabel=_gap_label(results), ylabel=label, xlim=_gap_range(results))
    return figure


def curves(results: Results) -> Figure:
    looks, seen = _looks(results), results.contest.pairs["gap"]
    figure, (axes,) = _canvas(1, 1, looks, height=2.8)
    table = _binned(results.cells.accuracy)
    table = table[table["category"] == POOLED]
    mean_gap = seen.groupby(results.contest.pairs["bin"]).mean().reindex(range(len(results.evidence.bins.intervals)))
    _accuracy_axis(axes, table.assign(ci_low=np.nan), _gap_label(results))
    gaps, floor = np.linspace(seen.min(), seen.max(), 200), axes.get_ylim()[0]
    for place, fit in enumerate(results.curves.itertuples()):
        look = looks[fit.contestant]
        dots: Look = look | {"linestyle": "none"}
        line: Look = look | {"marker": ""}
        observed = table.loc[table["contestant"] == fit.contestant, "accuracy"]
        axes.plot(mean_gap, 100 * observed, clip_on=False, **dots)
        axes.plot(gaps, 100 * chance_correct(gaps, fit.sigma, fit.lapse), **line)
        if pd.notna(fit.threshold):
            height = floor + (100 - floor) * 0.03 * (len(looks) - place)
            reach = np.nan_to_num(fit.ci_low, nan=gaps[0]), np.nan_to_num(fit.ci_high, nan=gaps[-1])
            axes.plot([fit.threshold] * 2, [height, 75], linewidth=0.6, **line)
            if pd.notna(fit.ci_low) or pd.notna(fit.ci_high) or fit.note:
                axes.hlines(height, *reach, look["color"])
            axes.plot(fit.threshold, height, **look)
    axes.axhline(75, color=GREY, linewidth=0.6, zorder=1)
    axes.set_xlim(_gap_range(results))
    return figure


def accuracy_by_value(results: Results) -> Figure:
    trait, looks = _short(trait_name(results.evidence), 14), _looks(results)
    tables = {f"Mean {trait} of the pair": results.by_mean.accuracy}
    if len(results.by_ratio.accuracy):
        tables[f"Higher {trait} ÷ lower {trait}"] = results.by_ratio.accuracy
    figure, panels = _canvas(len(tables), len(tables), looks)
    for axes, (label, table) in zip(panels, tables.items(), strict=True):
        _points(axes, table, "median", "accuracy", looks)
        _accuracy_axis(axes, pd.concat(tables.values()), label)
    return figure


def participants(results: Results) -> Figure:
    each, times = people(results.contest), results.response_times
    count = bool(len(each)) + bool(len(times))
    figure, panels = _canvas(count, count, {})
    if len(each):
        # Ranked, since a histogram of scores out of 30 or so shows peaks that are not there.
        accuracy, axes = each["accuracy"].sort_values(), panels[0]
        ranks = np.arange(1, len(each) + 1)
        axes.plot(ranks, 100 * accuracy, "k.", clip_on=False, rasterized=len(each) > MAX_VECTOR_POINTS)
        _accuracy_axis(axes, each.assign(ci_low=np.nan), "Participants, ranked")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        axes.set(title="Spread between people", xlim=(0, len(each) + 1))
    if len(times):
        times, axes = _binned(times), panels[-1]
        axes.vlines(times["middle"], times["lower_quartile_ms"] / 1000, times["upper_quartile_ms"] / 1000, GREY)
        axes.plot(times["middle"], times["median_ms"] / 1000, **_looks(results)[HUMANS])
        axes.set(title="Response time", xlabel=_gap_label(results), ylabel="Seconds (median and quartiles)")
        axes.set(xlim=_gap_range(results), ylim=(0, 1.08 * axes.get_ylim()[1]))
    return figure


def predicted_against_true(results: Results) -> Figure:
    evidence, trait = results.evidence, _short(trait_name(results.evidence), 18)
    predictions = held_out(evidence.items, evidence.predictions)
    true, labels = evidence.items.loc[predictions.index, "value"], evidence.labels[predictions.index]
    looks: dict[str, Look] = {
        label: {
            "color": colour,
            "marker": marker,
            "linestyle": "none",
            "markerfacecolor": "none",
            "markersize": 3,
        }
        for label, colour, marker in zip(sorted(set(labels)), cycle(COLOURS), cycle("o+^xsv1D"))
    }
    legend = {label or "no label": look for label, look in looks.items()} if len(looks) > 1 else {}
    count = len(evidence.models)
    columns = 1 if count == 1 else 2 if count in (2, 4) else 3
    figure, panels = _canvas(count, columns, legend, height={1: 3.2, 2: 2.8, 3: 1.65}[columns])
    low, high = min(true.min(), predictions.min().min()), max(true.max(), predictions.max().max())
    span = np.array([low, high]) + np.array([-0.04, 0.04]) * (high - low or 1)
    fits = results.regression.drop_duplicates("model")
    for axes, fit in zip(panels, fits.itertuples(), strict=True):
        axes.plot(span, span, color=GREY, linewidth=0.6)
        for label, look in looks.items():
            x, y = true[labels == label], predictions.loc[labels == label, fit.model]
            axes.plot(x, y, markeredgewidth=0.5, alpha=0.75, rasterized=len(true) > MAX_VECTOR_POINTS, **look)
        axes.text(
            0.04,
            0.97,
            f"r = {number(fit.r, 2)}\nMAE = {number(fit.mae, 2)}",
            transform=axes.transAxes,
            va="top",
        )
        axes.set(title=_name(fit.model, 60 // columns), xlabel=f"True {trait}", ylabel=f"Predicted {trait}")
        axes.set(xlim=span, ylim=span, aspect="equal")
    if count == 1:
        figure.set_figwidth(4.4)
        figure.subplots_adjust(left=0.15)
    return figure


def figures_for(results: Results) -> dict[Callable[[Results], Figure], bool]:
    """Every figure, and whether these results have something for it."""
    answered = len(results.contest.answers) > 0
    possible = {
        accuracy_by_bin: answered,
        difference: answered and results.evidence.models,
        curves: results.curves["sigma"].notna().any(),
        accuracy_by_value: answered,
        participants: len(people(results.contest)) or len(results.response_times),
        predicted_against_true: len(results.regression),
    }
    return {draw: bool(applies) for draw, applies in possible.items()}


def save_figure(draw: Callable[[Results], Figure], results: Results, stamp: str, folder: Path) -> None:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = draw(results)
        if stamp:
            figure.text(0.99, 1 - 0.04 / figure.get_figheight(), stamp.upper(), ha="right", va="top", size=6.5)
        for suffix in FORMATS:
            figure.savefig(folder / f"{draw.__name__}.{suffix}", **SAVE_OPTIONS[suffix])
