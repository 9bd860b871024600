"""Upload a dataset, check how it was read, and save it."""

import re
from random import Random
from typing import Any

import pandas as pd
from django.conf import settings
from django.contrib import messages
from django.core.files.storage import default_storage
from django.core.paginator import Paginator
from django.http import FileResponse, Http404, HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from studies.admin.access import address_of, dataset_view, datasets_of, download, page, posted
from studies.admin.dataset_forms import DetailsForm, ReadingForm, ReplacingForm, UploadForm
from studies.datasets import intake
from studies.jobs import queue
from studies.models import Dataset, Job, Photo, picture_name
from studies.scoring import crops
from studies.spreadsheets import csv_text

SHOWN = 24
FAULTS_SHOWN = 500


def index(request: HttpRequest) -> HttpResponseBase:
    found = Paginator(datasets_of(request.user).order_by("-pk"), 50).get_page(request.GET.get("page"))
    return page(request, "admin/dataset/index.html", "Datasets", datasets=found)


def upload(request: HttpRequest) -> HttpResponseBase:
    form = UploadForm(request.user, *posted(request))
    if form.is_valid():
        return redirect(address_of(intake.upload(**form.cleaned_data, user=request.user)))
    return page(request, "admin/dataset/upload.html", "Upload a dataset", form=form)


@dataset_view()
def detail(request: HttpRequest, dataset: Dataset) -> HttpResponseBase:
    # The form writes into its instance, which must not change what the page says is stored.
    form = DetailsForm(*posted(request), instance=Dataset.objects.get(pk=dataset.pk))
    if form.is_valid():
        intake.save(form.instance, form.changed_data, request.user)
        messages.success(request, "The dataset is saved.")
        return redirect(address_of(dataset))
    return _show(request, dataset, form, ReadingForm(dataset))


@require_POST
@dataset_view()
def read_again(request: HttpRequest, dataset: Dataset) -> HttpResponseBase:
    form = ReadingForm(dataset, request.POST)
    if table := request.FILES.get("new_table"):
        intake.replace_table(dataset, table, request.user)
    elif form.is_valid():
        intake.read_again(dataset, **form.cleaned_data)
    else:
        return _show(request, dataset, DetailsForm(instance=dataset), form)
    return redirect(address_of(dataset))


@require_POST
@dataset_view()
def delete(request: HttpRequest, dataset: Dataset) -> HttpResponseBase:
    intake.delete(dataset, request.user)
    messages.success(request, f"“{dataset}” is being deleted, with its photos.")
    return redirect("admin:datasets")


@dataset_view()
def left_out(request: HttpRequest, dataset: Dataset) -> HttpResponseBase:
    columns = ["row", "item", "reason"]
    rows = pd.DataFrame(dataset.left_out.order_by("pk").values_list(*columns), columns=columns)
    if dataset.drawn:
        rows["drawn_faces"] = True
    return download(request, dataset, "left-out.csv", csv_text(rows).encode())


@dataset_view()
def photo(request: HttpRequest, dataset: Dataset, photo_id: int, crop: str) -> HttpResponseBase:
    name = picture_name(dataset.pk, get_object_or_404(dataset.photos, pk=photo_id).digest, crop)
    if not re.fullmatch(r"[a-z][\w.-]*", crop) or not default_storage.exists(name):
        raise Http404
    return FileResponse(default_storage.open(name), content_type="image/jpeg")


def _show(request: HttpRequest, dataset: Dataset, details: DetailsForm, reading: ReadingForm) -> HttpResponseBase:
    latest = queue.latest(dataset)
    job = latest.get(Job.Kind.DELETE) or latest.get(Job.Kind.IMPORT)
    context: dict[str, Any] = {"job": job, "details": details, "reading": reading, "replacing": ReplacingForm()}
    if dataset.saved or (job and job.state == Job.State.DONE):
        context |= {
            "summary": dataset.summary,
            "left_out": dataset.left_out.order_by("pk")[:FAULTS_SHOWN],
            "photos": _sample(dataset),
            "face_share": crops.face_share(dataset),
            "benchmarks": settings.PAIRLAB_BENCHMARKS or dataset.benchmarks.exists(),
            "studies": dataset.studies.order_by("-pk")[:SHOWN],
        }
    return page(request, "admin/dataset/detail.html", dataset.name, dataset=dataset, **context)


def _sample(dataset: Dataset) -> list[Photo]:
    """A fair sample, in order of value. An import gives its photos consecutive ids."""
    first = dataset.photos.order_by("pk").values_list("pk", flat=True).first() or 0
    ids = range(first, first + dataset.summary.get("photos", SHOWN))
    found = dataset.photos.filter(pk__in=Random(0).sample(ids, min(SHOWN, len(ids))))
    return sorted(found, key=lambda photo: photo.value)
