"""report.html: one file, with its styles and figures inside."""

from base64 import b64encode
from pathlib import Path

import jinja2

import pairlab
from studies.analysis.results import Results
from studies.reports import wording
from studies.reports.context import Context, stamp, trait_name
from studies.reports.tables import Typeset

# Jinja, because `pairlab report` runs without Django's settings. A wheel keeps templates inside the package.
_PACKAGE = Path(pairlab.__file__).resolve().parent
TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader([_PACKAGE / "templates", _PACKAGE.parents[1] / "templates"]),
    autoescape=jinja2.select_autoescape(),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_page(results: Results, context: Context, tables: dict[str, Typeset], figures: list[Path]) -> str:
    return TEMPLATES.get_template("report/report.html").render(
        context=context,
        evidence=results.evidence,
        trait=trait_name(results.evidence),
        stamp=stamp(results.evidence, context),
        findings=wording.findings(results),
        notes=wording.notes(results, context),
        methods=wording.methods(results, context),
        tables=tables,
        figures={path.stem: b64encode(path.read_bytes()).decode() for path in figures},
    )
