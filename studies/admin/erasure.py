"""Erase a study's participants, or the people pictured in a dataset. The sweep does the work."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.urls import path
from django.utils import timezone

from studies.admin.access import dataset_view, page, study_view
from studies.admin.ledger import field
from studies.erasure import erase
from studies.lifecycle.consequences import PREVIEW, Unconfirmed
from studies.models import Dataset, Role, Study


def _erasure(request: HttpRequest, subject: Study | Dataset, template: str, **context: Any) -> HttpResponseBase:
    """A request is sent twice: the second time with the token of the consequences that were shown."""
    if "cancel" in request.POST:
        erase.cancel(subject, field(request, "cancel", forms.IntegerField(max_value=2**62)), request.user)
        return redirect(request.path)
    if request.method == "POST":
        who = None if "everyone" in request.POST else field(request, "who", forms.CharField())
        on = field(request, "on", forms.DateField(required=False))
        try:
            erase.request(subject, who, on, request.user, confirmed=request.POST.get("token", PREVIEW))
            return redirect(request.path)
        except Unconfirmed as unconfirmed:
            context |= {"consequences": unconfirmed.consequences, "who": who, "on": on}
    erasures, today = erase.requests_of(subject).order_by("-pk"), timezone.now().date()
    return page(
        request, template, "Erasure", erasures=erasures, today=today, beyond_reach=erase.BEYOND_REACH,
        under_way=erasures.filter(done_at=None, due_on__lte=today).exists(), **context,
    )  # fmt: skip


@study_view(get=Role.OWNER)
def participants(request: HttpRequest, study: Study) -> HttpResponseBase:
    return _erasure(request, study, "admin/study/erasure.html", study=study)


@dataset_view(get=Role.OWNER)
def pictured(request: HttpRequest, dataset: Dataset) -> HttpResponseBase:
    return _erasure(request, dataset, "admin/dataset/erasure.html", dataset=dataset)


urls = [
    path("studies/<int:pk>/erasure/", participants, name="erase_participants"),
    path("datasets/<int:pk>/erasure/", pictured, name="erase_pictured"),
]
