"""What the figures share. Series differ in marker and dash as well as in colour, for greyscale and for all eyes."""

import warnings
from collections.abc import Callable, Iterable
from functools import cache
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, fontManager, get_font
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from studies.analysis.evidence import HUMANS
from studies.analysis.results import Results
from studies.reports.context import trait_name
from studies.reports.numbers import contestant_name

WIDTH = 7.0  # inches: two journal columns
Look = dict[str, Any]
MAX_PANELS = 12
MAX_VECTOR_POINTS = 5000
MAX_SERIES_WITH_BARS = 3
GREY = "#767676"
# Okabe and Ito's palette.
COLOURS = ["#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
PEOPLE: Look = {"color": "black", "marker": "o", "linestyle": "-"}
NO_LINE: Look = {"linestyle": "none"}
USUAL_FONT = "DejaVu Sans"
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


def short(text: str, length: int = 26) -> str:
    """Cut from the middle, since the names of related models differ at either end."""
    return text if len(text) <= length else f"{text[: length // 2]}…{text[1 - length // 2 :]}"


def looks_for(names: Iterable[str]) -> dict[str, Look]:
    return {
        name: {"color": colour, "marker": marker, "linestyle": dash, "markerfacecolor": "white"}
        for name, colour, marker, dash in zip(names, cycle(COLOURS), cycle("s^Dv<>p"), cycle(["--", ":", "-."]))
    }


def contestant_looks(results: Results) -> dict[str, Look]:
    return {HUMANS: PEOPLE} | looks_for(results.evidence.models)


def named(looks: dict[str, Look]) -> dict[str, Look]:
    return {contestant_name(name): look for name, look in looks.items()}


def gap_axis(axes: Axes, results: Results) -> None:
    edges = results.evidence.bins.edges
    axes.set(xlabel=f"Gap in {short(trait_name(results.evidence))}", xlim=(edges[0], edges[-1]))


def canvas(
    panels: int, columns: int, legend: dict[str, Look], *, height: float = 2.1, left: float = 0.6, width: float = WIDTH
) -> tuple[Figure, list[Axes]]:
    """Margins are fixed, in inches: automatic layout would draw each figure twice more."""
    across_legend = 4 if max(map(len, legend), default=0) <= 18 else 3
    rows, top, bottom, between = -(-panels // columns), 0.45 + 0.17 * -(-len(legend) // across_legend), 0.45, 0.72
    total = top + bottom + rows * height + (rows - 1) * between
    figure = Figure(figsize=(width, total))
    across = (width - left - 0.15 - 0.65 * (columns - 1)) / columns
    grid = figure.add_gridspec(
        rows, columns, left=left / width, right=1 - 0.15 / width, top=1 - top / total, bottom=bottom / total,
        wspace=0.65 / across, hspace=between / height,
    )  # fmt: skip
    axes = [figure.add_subplot(grid[index]) for index in range(panels)]
    for panel in axes:
        panel.xaxis.set_major_locator(MaxNLocator(8 if across > 2.6 else 5, steps=[1, 2, 5, 10]))
        panel.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    if legend:
        handles, place = [axes[0].plot([], [], **look)[0] for look in legend.values()], (0.5, 1 - 0.12 / total)
        figure.legend(handles, list(map(short, legend)), loc="upper center", bbox_to_anchor=place, ncols=across_legend)
    return figure, axes


def grid(panels: int, legend: dict[str, Look]) -> tuple[Figure, list[Axes]]:
    columns = 1 if panels == 1 else 2 if panels in (2, 4) else 3
    return canvas(panels, columns, legend, height={1: 2.6, 2: 1.9, 3: 1.5}[columns])


def shifts(count: int) -> np.ndarray:
    """For each series, a share of one step that keeps its intervals clear of the others'."""
    return (np.arange(count) - (count - 1) / 2) * min(0.2, 0.7 / count)


def plot_series(axes: Axes, series: list[tuple[pd.DataFrame, Look]], x: str, y: str, scale: float = 100) -> None:
    """Points with their intervals. Of many series only the first two get bars, or none could be read."""
    places = np.unique(np.concatenate([rows[x] for rows, _ in series]))
    step = np.ptp(places) / max(len(places) - 1, 9) or places[0] / 5
    barred = len(series) if len(series) <= MAX_SERIES_WITH_BARS else 2
    offsets = [*shifts(barred), *[0] * (len(series) - barred)]
    for place, (rows, look) in enumerate(series):
        at, layer = rows[x].to_numpy() + step * offsets[place], 3 - place / 100
        if place < barred:
            axes.vlines(at, scale * rows["ci_low"], scale * rows["ci_high"], look["color"], linewidth=0.7, alpha=0.6)
        axes.plot(at, scale * rows[y], clip_on=False, zorder=layer, **look)


def accuracy_axis(axes: Axes, lowest: Iterable[float], xlabel: str) -> None:
    floor = np.nanmin([0.45, *lowest])
    axes.axhline(50, color=GREY, linewidth=0.6, linestyle=(0, (1, 2)))
    axes.set(ylim=(max(0, 100 * floor - 2), 100), xlabel=xlabel, ylabel="Accuracy (%)")


def binned(table: pd.DataFrame) -> pd.DataFrame:
    table = table[table["bin_low"].notna()]
    return table.assign(middle=(table["bin_low"] + table["bin_high"]) / 2)


@cache
def fonts_for(characters: frozenset[str]) -> list[str]:
    """The usual font, then those that have what it lacks: the Japanese one that Pairlab installs, or the system's."""

    def lacking(path: str, wanted: Iterable[str]) -> set[str]:
        font = get_font(path)
        return {character for character in wanted if not font.get_char_index(ord(character))}

    families, missing = [USUAL_FONT], lacking(findfont(USUAL_FONT), filter(str.isprintable, characters))
    if missing:
        # Found without importing its package, which would change the font of a notebook's own plots.
        package = find_spec("matplotlib_fontja")
        assert package and package.origin
        fontManager.addfont(Path(package.origin).parent / "fonts" / "ipaexg.ttf")
    for font in reversed(fontManager.ttflist) if missing else []:
        plain = font.style == "normal" and font.weight == 400 and not font.name.startswith("Last Resort")
        if missing and plain and Path(font.fname).is_file() and (left := lacking(font.fname, missing)) != missing:
            families.append(font.name)
            missing = left
    return families


def save_figure(draw: Callable[[], Figure], stamp: str, stem: Path, formats: Iterable[str]) -> None:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = draw()
        if stamp:
            figure.text(0.99, 1 - 0.04 / figure.get_figheight(), stamp.upper(), ha="right", va="top", size=6.5)
        for text in figure.findobj(Text):
            if not text.get_text().isascii():
                text.set_fontfamily([*fonts_for(frozenset(text.get_text())), "sans-serif"])
        for suffix in formats:
            figure.savefig(stem.with_suffix(f".{suffix}"), **SAVE_OPTIONS[suffix])
