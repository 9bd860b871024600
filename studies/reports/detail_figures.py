"""The figures of the report's appendix."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from studies.analysis import behaviour
from studies.analysis.curves import chance_correct
from studies.analysis.evidence import HUMANS
from studies.analysis.regression import held_out
from studies.analysis.results import Results
from studies.design.bins import POOLED
from studies.reports.context import trait_name
from studies.reports.drawing import (
    GREY,
    MAX_PANELS,
    MAX_SERIES_WITH_BARS,
    MAX_VECTOR_POINTS,
    NO_LINE,
    PEOPLE,
    WIDTH,
    Look,
    accuracy_axis,
    binned,
    canvas,
    contestant_looks,
    gap_axis,
    grid,
    looks_for,
    named,
    plot_series,
    short,
)
from studies.reports.numbers import contestant_name, hundredths


def curves(results: Results) -> Figure:
    looks, seen, conditions = (
        contestant_looks(results),
        results.contest.pairs["gap"],
        results.evidence.conditions[:MAX_PANELS],
    )
    figure, panels = grid(len(conditions), named(looks))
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
        gap_axis(axes, results)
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
        plot_series(
            axes,
            [(rows, looks[name]) for name, rows in times.groupby("condition", sort=False)],
            "middle",
            "median",
            scale=0.001,
        )
        axes.set(title="Response time", ylabel="Seconds (median and quartiles)", ylim=(0, 1.08 * axes.get_ylim()[1]))
        gap_axis(axes, results)
    return figure


def _scatters(results: Results, shown: dict[str, tuple[pd.Series, str]], ylabel: str) -> tuple[Figure, list[Axes]]:
    """A panel for each title: figures by item against the true values, and a remark."""
    evidence = results.evidence
    looks: dict[str, Look] = {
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


def sound_scales(results: Results) -> pd.DataFrame:
    summary = results.perception.summary
    return summary[(summary["contestant"] == HUMANS) & ~summary["too_sparse"]][:MAX_PANELS] if len(summary) else summary


def perceived_scale(results: Results) -> Figure:
    scale = results.perception.scale.set_index("item")
    shown = {
        fit.condition or "People": (scale.loc[scale["condition"] == fit.condition, "score"], f"r = {hundredths(fit.r)}")
        for fit in sound_scales(results).itertuples()
    }
    return _scatters(results, shown, "Perceived (log-odds)")[0]
