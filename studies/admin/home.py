"""The list of studies, and the ways to make one."""

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.text import slugify
from django.views.decorators.http import require_POST

from studies.admin.access import dataset_view, datasets_of, download, page, posted, studies_of, study_view
from studies.datasets.text import decode
from studies.lifecycle import creating
from studies.models import Dataset, Job, Role, Study

MAX_STUDY_FILE_BYTES = 2**20
State = Study.State


class NewStudyForm(forms.Form):
    name = forms.CharField(max_length=200, required=False, help_text="Only your team sees it.")
    file = forms.FileField(
        label="Study file (optional)", required=False, widget=forms.FileInput({"accept": ".toml"}),
        help_text="A .toml file downloaded from another study. Its settings are used in place of the paper's.",
    )  # fmt: skip

    def clean_file(self) -> str:
        file = self.cleaned_data["file"]
        if file and file.size > MAX_STUDY_FILE_BYTES:
            raise forms.ValidationError("This is too large to be a study file.")
        return decode(file.read()) if file else ""


def next_step(study: Study) -> tuple[str, str]:
    """What to do next, and the name of the page for it."""
    if study.state == State.CLOSED:
        return "Read the report", "report"
    if study.simulated or study.state == State.COLLECTING:
        return "Watch the answers come in", "study"
    return {
        State.DRAFT: ("Check the design and build the pairs", "pairs"),
        State.READY: ("Preview, rehearse and launch", "study"),
        State.PAUSED: ("Resume or close", "study"),
    }[State(study.state)]


def index(request: HttpRequest) -> HttpResponseBase:
    search = request.GET.get("q", "").replace("\0", "").strip()
    found = studies_of(request.user).filter(name__icontains=search).order_by("-pk")
    leaving = Job.objects.filter(kind=Job.Kind.DELETE, state=Job.State.OPEN, study__isnull=False).values("study")
    studies = Paginator(found.exclude(pk__in=leaving), 50).get_page(request.GET.get("page"))
    rows = []
    for study in studies:
        step, page_name = next_step(study)
        rows.append((study, step, reverse(f"admin:{page_name}", args=[study.pk])))
    return page(request, "admin/study/index.html", "Studies", studies=studies, rows=rows, search=search)


def choose_dataset(request: HttpRequest) -> HttpResponseBase:
    datasets = datasets_of(request.user, Role.EDITOR).filter(saved=True).order_by("-pk")[:100]
    if not datasets:
        return redirect("admin:upload")
    return page(request, "admin/study/choose.html", "Start a study", datasets=datasets)


@dataset_view(get=Role.EDITOR)
def new(request: HttpRequest, dataset: Dataset) -> HttpResponseBase:
    form = NewStudyForm(*posted(request))
    if form.is_valid():
        study, notes = creating.new_study(dataset, form.cleaned_data["name"], form.cleaned_data["file"], request.user)
        for note in notes:
            messages.warning(request, note)
        return redirect("admin:pairs", study.pk)
    return page(request, "admin/study/new.html", "Start a study", dataset=dataset, form=form)


@require_POST
@study_view()
def copy(request: HttpRequest, study: Study) -> HttpResponseBase:
    copied = creating.copy_study(study, user=request.user)
    messages.success(request, "This is the copy: a draft with the same settings and models, and no answers.")
    return redirect("admin:pairs", copied.pk)


@study_view()
def as_file(request: HttpRequest, study: Study) -> HttpResponseBase:
    return download(request, study, f"{slugify(str(study)) or 'study'}.toml", creating.dump(study).encode())
