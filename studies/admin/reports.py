"""Write a study's report, and hand out its files."""

from django.core.files.storage import default_storage
from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import redirect

from studies.admin.access import download, page, study_view
from studies.jobs import queue
from studies.models import Job, Study
from studies.reports.exports import StoredReport, standing
from studies.scoring import control as scoring

REPORT_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"
ABOUT = {
    "report.html": "The report, as one file that opens in any browser",
    "everything.zip": "All of these, with the figures (SVG, PDF, PNG) and the tables (CSV, LaTeX)",
    "tables.xlsx": "Every table, for Excel",
    "replication.zip": "For sharing: the data behind the numbers, without photos or file names",
    "accuracy_by_bin.csv": "Accuracy by contestant, category and bin",
    "contrasts.csv": "Every comparison, overall and by category and bin",
    "answers.csv": "The answers behind the main figure",
    "trials.csv": "Every trial of every sitting, with times and flags",
    "excluded_answers.csv": "The answers of excluded sittings",
    "pairs.csv": "The pairs",
    "predictions.csv": "Each model's prediction for each photo",
    "model_answers.csv": "The replies of models that answer pairs",
    "labels.csv": "Each photo's value and groups",
    "audit_pairs.csv": "The bias audit's matched pairs",
    "audit_predictions.csv": "The predictions that the audit used",
    "audit_answers.csv": "People's answers to the audit's pairs",
}


@study_view()
def index(request: HttpRequest, study: Study) -> HttpResponseBase:
    if request.method == "POST":
        queue.start(Job.Kind.REPORT, study)
        return redirect("admin:report", study.pk)
    job = queue.latest(study).get(Job.Kind.REPORT)
    written = StoredReport.model_validate(job.result if job else {})
    sizes, now = dict(written.files), standing(study)
    context = {
        "job": job,
        "won": now.won,
        "files": [(name, ABOUT.get(name, ""), sizes[name]) for name in ABOUT | sizes if name in sizes],
        "written_at": written.at,
        "stale": written.standing != now,
        "rehearsal": study.rehearsals.order_by("pk").last(),
        "scoring": scoring.status(study),
    }
    return page(request, "admin/study/report.html", "Report", study=study, **context)


@study_view()
def file(request: HttpRequest, study: Study, name: str) -> HttpResponseBase:
    job = queue.latest(study).get(Job.Kind.REPORT)
    if not job or name not in dict(StoredReport.model_validate(job.result).files):
        raise Http404
    stored = default_storage.open(f"{study.exports_folder}/{name}")
    label = "simulated-" if study.simulated else "drawn-faces-" if study.dataset.drawn else ""
    reply = download(request, study, label + name, stored, inline="read" in request.GET)
    reply["Content-Security-Policy"] = REPORT_POLICY
    return reply
