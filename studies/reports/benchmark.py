"""A classifier benchmark's report and tables, all made from its totals."""

import io
from base64 import b64encode

import matplotlib
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from studies.analysis.classes import overall, per_class
from studies.errors import Refusal
from studies.models import Benchmark, Classifier
from studies.reports.drawing import COLOURS, STYLE, WIDTH
from studies.reports.page import TEMPLATES
from studies.spreadsheets import csv_text

PAGE = "benchmark.html"


def summary(tested: list[Classifier]) -> pd.DataFrame:
    rows = []
    for model in tested:
        totals = model.totals
        assert totals
        photos = sum(map(sum, totals["confusion"]))
        rows.append({
            "model": model.name, "crop": model.crop, "test_photos": photos, **overall(totals["confusion"]),
            "top_2_accuracy": totals["in_top_2"] / photos, "seconds": round(totals["seconds"], 1), **totals["facts"],
        })  # fmt: skip
    return pd.DataFrame(rows)


def files(benchmark: Benchmark) -> dict[str, bytes]:
    """The report and its tables, by file name."""
    tested = list(benchmark.classifiers.filter(totals__isnull=False))
    if not tested:
        raise Refusal("No model has been tested yet.")
    totals = {model.name: model.totals for model in tested if model.totals}
    each = {
        "classes": {name: per_class(own["confusion"], own["classes"]) for name, own in totals.items()},
        "confusion": {name: _cells(own["confusion"], own["classes"]) for name, own in totals.items()},
        "curves": {name: pd.DataFrame(own["curves"]) for name, own in totals.items() if own["curves"]},
    }
    tables = {
        "summary": summary(tested),
        **{name: pd.concat(frames, names=["model"]).reset_index(0) for name, frames in each.items() if frames},
        "no_face": pd.DataFrame(benchmark.counts["no_face"], columns=["column", "label", "photos", "dropped"]),
    }
    page = TEMPLATES.get_template("report/benchmark.html").render(
        benchmark=benchmark,
        counts=benchmark.counts,
        summary=tables["summary"].to_dict("records"),
        totals=totals,
        classes={name: frame.to_numpy().tolist() for name, frame in each["classes"].items()},
        curves={name: _draw_curves(frame, benchmark.drawn) for name, frame in each["curves"].items()},
        untested=[model.name for model in benchmark.classifiers.filter(totals__isnull=True)],
    )
    stamp = {"drawn_faces": True} if benchmark.drawn else {}
    return {PAGE: page.encode()} | {f"{name}.csv": csv_text(t.assign(**stamp)).encode() for name, t in tables.items()}


def _cells(confusion: list[list[int]], classes: list[str]) -> pd.DataFrame:
    matrix = pd.DataFrame(confusion, pd.Index(classes, name="true"), pd.Index(classes, name="predicted"))
    return matrix.stack().reset_index(name="photos")


def _draw_curves(curves: pd.DataFrame, drawn: bool) -> str:
    with matplotlib.rc_context(STYLE):
        figure = Figure((WIDTH, 2.4), layout="constrained")
        for axes, measure in zip(figure.subplots(1, 2), ("accuracy", "loss"), strict=True):
            for part, colour, dash in zip(("training", "validation"), COLOURS, ("-", "--"), strict=False):
                look = {"color": colour, "linestyle": dash, "marker": "o" if len(curves) <= 30 else ""}
                axes.plot(curves["epoch"], curves[f"{part}_{measure}"], label=part.capitalize(), **look)
            axes.set(title=measure.capitalize() + " (drawn faces)" * drawn, xlabel="Epoch")
            axes.set_ylim(0, 1.02 if measure == "accuracy" else None)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.legend()
        figure.savefig(out := io.BytesIO(), format="svg", metadata={"Date": None})
    return b64encode(out.getvalue()).decode()
