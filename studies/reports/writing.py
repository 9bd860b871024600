"""Write a report and its exports to a folder."""

from collections.abc import Iterable
from itertools import product
from pathlib import Path

from studies.analysis.results import Results
from studies.reports.archive import write_archive
from studies.reports.context import Context, stamp, stamped
from studies.reports.figures import FORMATS, figures_for, save_figure
from studies.reports.latex import latex_table
from studies.reports.page import render_page
from studies.reports.tables import data_tables, typeset_tables
from studies.spreadsheets import write_csv, write_xlsx


def _clear(out: Path, tables: Iterable[str], figures: Iterable[str]) -> None:
    """Remove an earlier report's files, lest one that this report lacks be taken for its own."""
    stems = {"by_category", "by_cell", *tables, *(name.removeprefix("accuracy_") for name in tables)}
    for folder, names, suffixes in [("tables", stems, ("csv", "tex")), ("figures", figures, FORMATS)]:
        (out / folder).mkdir(parents=True, exist_ok=True)
        for name, suffix in product(names, suffixes):
            (out / folder / f"{name}.{suffix}").unlink(missing_ok=True)


def write_results(results: Results, context: Context, out: Path) -> None:
    evidence, label = results.evidence, stamp(results.evidence, context)
    data, possible = data_tables(results, context), figures_for(results)
    _clear(out, data, [draw.__name__ for draw in possible])
    figures = [draw for draw, applies in possible.items() if applies]
    for draw in figures:
        save_figure(draw, results, label, out / "figures")

    data = {name: stamped(table, evidence) for name, table in data.items() if len(table)}
    for name, table in data.items():
        write_csv(table, out / "tables" / f"{name}.csv")
    write_csv(data["accuracy_by_bin"], out / "accuracy_by_bin.csv")
    write_xlsx(data, out / "tables.xlsx")
    typeset = typeset_tables(results, context)
    for name, shown in typeset.items():
        (out / "tables" / f"{name}.tex").write_text(latex_table(name, shown, label), encoding="utf-8")

    page = render_page(results, context, typeset, [out / "figures" / f"{draw.__name__}.svg" for draw in figures])
    (out / "report.html").write_text(page, encoding="utf-8")
    write_archive(evidence, context, data, page, out / "replication.zip")
