"""Write a report and its exports."""

from pathlib import Path
from tempfile import TemporaryDirectory

from studies.analysis.results import Results
from studies.reports.archive import write_archive
from studies.reports.context import Context, exported, stamp, stamped
from studies.reports.data_tables import data_tables
from studies.reports.latex import latex_table
from studies.reports.page import render_page
from studies.reports.tables import typeset_tables
from studies.spreadsheets import write_csv, write_xlsx

FORMATS = ("svg", "pdf", "png")


def _draw(results: Results, context: Context, folder: Path, formats: tuple[str, ...]) -> list[Path]:
    """Return the SVG files."""
    # These bring matplotlib, which the site, its workers and most commands start without.
    from studies.reports.drawing import save_figure
    from studies.reports.figures import figures_for

    figures = figures_for(results)
    for name, draw in figures.items():
        save_figure(draw, stamp(results.evidence, context), folder / name, formats)
    return [folder / f"{name}.svg" for name in figures]


def whole_page(results: Results, context: Context) -> str:
    """report.html, with nothing kept on disk."""
    with TemporaryDirectory() as folder:
        figures = _draw(results, context, Path(folder), ("svg",))
        return render_page(results, context, typeset_tables(results, context), figures)


def write_results(results: Results, context: Context, out: Path) -> None:
    """`out` is an empty folder of Pairlab's own. `studies.outputs` takes its files to a researcher's."""
    evidence, label = results.evidence, stamp(results.evidence, context)
    for folder in ("figures", "tables"):
        (out / folder).mkdir(parents=True, exist_ok=True)
    figures = _draw(results, context, out / "figures", FORMATS)

    data = {name: stamped(table, evidence) for name, table in data_tables(results, context).items()}
    for name, table in data.items():
        write_csv(table, out / "tables" / f"{name}.csv")
    for name in ("accuracy_by_bin", "contrasts"):
        write_csv(data[name], out / f"{name}.csv")
    if len(scale := results.perception.scale):
        write_csv(stamped(exported(scale, evidence), evidence), out / "tables" / "perceived_scale.csv")
    write_xlsx(data, out / "tables.xlsx")
    typeset = typeset_tables(results, context)
    for name, shown in typeset.items():
        (out / "tables" / f"{name}.tex").write_text(latex_table(name, shown, label), encoding="utf-8")

    page = render_page(results, context, typeset, figures)
    (out / "report.html").write_text(page, encoding="utf-8")
    write_archive(evidence, context, data, page, out / "replication.zip")
