"""What comes before a launch: the ethics pack, pilots and the preregistration."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.views.decorators.http import require_POST

from studies import recruiting
from studies.admin.access import address_of, back, download, page, study_view
from studies.admin.ledger import field
from studies.jobs import queue
from studies.lifecycle import pilot, register
from studies.models import Job, Study
from studies.reports.ethics import ethics_pack


@study_view()
def index(request: HttpRequest, study: Study) -> HttpResponseBase:
    route = recruiting.current(study.pilot_of or study)
    piloted = [study] if study.pilot_blocks else study.pilots.order_by("pk")
    return page(
        request, "admin/study/protocol.html", "Protocol", study=study, most_blocks=pilot.MAX_BLOCKS,
        pilots=[
            (each, pilot.barring(recruiting.current(each), route), pilot.propose(each), pilot.motion_check_note(each))
            for each in piloted
        ],
        registrations=study.registrations.all(), launched=(study.pilot_of or study).launched,
    )  # fmt: skip


@study_view()
def ethics(request: HttpRequest, study: Study) -> HttpResponseBase:
    reply = download(request, study, "ethics.html", ethics_pack(study).encode(), inline="read" in request.GET)
    reply["Content-Security-Policy"] = (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'none'"
    )
    return reply


@require_POST
@study_view()
def new_pilot(request: HttpRequest, study: Study) -> HttpResponseBase:
    made = pilot.make_pilot(study, field(request, "blocks", forms.IntegerField()), request.user)
    queue.start(Job.Kind.PREPARE, made)
    return redirect(address_of(made))


@require_POST
@study_view()
def adopt(request: HttpRequest, study: Study) -> HttpResponseBase:
    pilot.adopt(study, request.user)
    messages.success(request, "The main study now has the proposed time, pay and threshold.")
    return back(request, study)


@require_POST
@study_view()
def preregister(request: HttpRequest, study: Study) -> HttpResponseBase:
    register.register(study, request.user)
    return redirect("admin:protocol", study.pk)


@study_view()
def registration(request: HttpRequest, study: Study, number: int) -> HttpResponseBase:
    made = get_object_or_404(study.registrations, pk=number)
    return download(request, study, str(made), made.text.encode())


urls = [
    path("studies/<int:pk>/protocol/", index, name="protocol"),
    path("studies/<int:pk>/protocol/ethics.html", ethics, name="ethics"),
    path("studies/<int:pk>/protocol/pilot/", new_pilot, name="new_pilot"),
    path("studies/<int:pk>/protocol/adopt/", adopt, name="adopt_pilot"),
    path("studies/<int:pk>/protocol/register/", preregister, name="preregister"),
    path("studies/<int:pk>/protocol/registration-<int:number>.md", registration, name="registration"),
]
