"""The models entered in a study, and their scoring."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.db.models import F
from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.utils.text import slugify
from django.views.decorators.http import require_POST

from studies.admin.access import download, page, posted, study_view
from studies.admin.dataset_forms import ManyFilesField
from studies.config.model_entries import MAX_EPOCHS
from studies.errors import Refusal
from studies.jobs import queue
from studies.models import Job, Study
from studies.scoring import contestants
from studies.scoring import control as scoring


@contextmanager
def saved_uploads(files: Iterable[UploadedFile | None]) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        for file in filter(None, files):
            with Path(folder, str(file.name)).open("wb") as copy:
                shutil.copyfileobj(file, copy)
        yield Path(folder)


class TrainingFields(forms.Form):
    epochs = forms.IntegerField(
        required=False, min_value=1, max_value=MAX_EPOCHS,
        help_text="For a network that is trained. Empty is its paper's: 150 for the mid-face CNN, 15 for the others.",
    )  # fmt: skip
    from_scratch = forms.BooleanField(
        label="Train from random weights", required=False, help_text="Only where its first weights cannot be had."
    )


class ModelForm(TrainingFields):
    recipe = forms.ChoiceField(label="Model", choices=contestants.choices())
    name = forms.CharField(required=False, max_length=100, help_text="What the report calls it.")
    crop = forms.ChoiceField(
        label="It sees",
        required=False,
        choices=[("", "What people see, or the mid-face CNN's own crop"), *Study.Crop.choices],
    )
    custom = forms.CharField(
        label="Or a recipe of your own", required=False, max_length=200,
        help_text="timm:NAME for any timm backbone, or several joined by +, such as default+vgg-net.",
    )  # fmt: skip
    weights = ManyFilesField(required=False, help_text="For a model that says so, or in place of a network's download.")
    result = forms.FileField(
        label="Or a model made elsewhere", required=False,
        help_text="A table of item and prediction, or a fitted model (.npz) downloaded from another study.",
    )  # fmt: skip
    field_order = ["recipe", "name", "crop", "custom", "weights", "epochs", "from_scratch"]

    def enter(self, study: Study) -> None:
        given = self.cleaned_data
        weights, result = [file for file in given["weights"] if file], given["result"]
        options = {"name": given["name"], "crop": given["crop"], "weights": [file.name for file in weights]}
        if result:
            options["fitted" if result.name.lower().endswith(".npz") else "predictions"] = result.name
        else:
            options["recipe"] = given["custom"] or given["recipe"]
            options |= {key: given[key] for key in ("epochs", "from_scratch")}
        with saved_uploads([*weights, result]) as folder:
            contestants.add_contestant(study, options, folder)


@study_view()
def index(request: HttpRequest, study: Study) -> HttpResponseBase:
    form = ModelForm(*posted(request))
    if form.is_valid():
        try:
            form.enter(study)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
        else:
            return _score(study)
    context = {
        "models": study.contestants.annotate(fitted_id=F("fitted__pk")),
        "scoring": scoring.status(study),
        "job": queue.latest(study).get(Job.Kind.SCORE),
    }
    return page(request, "admin/study/models.html", "Models", study=study, form=form, **context)


@require_POST
@study_view()
def score(request: HttpRequest, study: Study) -> HttpResponseBase:
    if "cancel" not in request.POST:
        return _score(study)
    scoring.cancel(study)
    return redirect("admin:models", study.pk)


@require_POST
@study_view()
def change(request: HttpRequest, study: Study, model_id: int) -> HttpResponseBase:
    act = contestants.remove_contestant if "remove" in request.POST else contestants.make_primary
    act(get_object_or_404(study.contestants, pk=model_id))
    return redirect("admin:models", study.pk)


@study_view()
def fitted(request: HttpRequest, study: Study, model_id: int) -> HttpResponseBase:
    contestant = get_object_or_404(study.contestants, pk=model_id)
    if not (data := contestants.export_fitted(contestant)):
        raise Http404
    return download(request, study, f"{slugify(contestant.name) or 'model'}.npz", data)


def _score(study: Study) -> HttpResponseBase:
    if study.state != Study.State.DRAFT:
        queue.start(Job.Kind.SCORE, study, restart=True)
    return redirect("admin:models", study.pk)


urls = [
    path("studies/<int:pk>/models/", index, name="models"),
    path("studies/<int:pk>/models/score/", score, name="score"),
    path("studies/<int:pk>/models/<int:model_id>/", change, name="model"),
    path("studies/<int:pk>/models/<int:model_id>/fitted.npz", fitted, name="fitted"),
]
