"""report.html: one file, with its styles and figures inside."""

from base64 import b64encode
from pathlib import Path

import jinja2

import pairlab
from studies.analysis.contrasts import Kind
from studies.analysis.results import Results
from studies.reports import findings, wording
from studies.reports.context import Context, stamp, trait_name
from studies.reports.typeset import Typeset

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
        finding=findings.main_finding(results),
        other_findings=findings.other_findings(results),
        cautions=wording.cautions(results, context),
        sparse_scale=wording.sparse_scale(results),
        materials=wording.materials(results),
        notes=wording.notes(results, context),
        methods=wording.methods(results, context),
        kinds=list(Kind),
        leading_kind=results.primary.contrast.kind if results.primary else Kind.PEOPLE_MODEL,
        tables=tables,
        figures={path.stem: b64encode(path.read_bytes()).decode() for path in figures},
    )
