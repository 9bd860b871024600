"""A study's first page: the steps to its launch, then how collection is going."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from studies import recruiting
from studies.admin.access import address_of, back, page, study_view
from studies.admin.grids import cell_grid
from studies.errors import Refusal
from studies.jobs import queue
from studies.lifecycle import editing, launch
from studies.models import Action, Job, Payment, Recruitment, Role, Study
from studies.participation.progress import by_cell, by_flag, progress
from studies.participation.quality import FLAGS
from studies.rehearsal.rehearse import rehearsal_of
from studies.scoring import control as scoring
from studies.views import task

NEED_A_PERSON = [Payment.State.UNKNOWN, Payment.State.STRANDED, Payment.State.HELD]


@study_view()
def overview(request: HttpRequest, study: Study) -> HttpResponseBase:
    context: dict[str, Any] = {"scoring": scoring.status(study), "route": recruiting.current(study)}
    if study.launched:
        context |= _collection(study, context["route"])
    else:
        context["rehearsal"] = study.rehearsals.order_by("pk").last()
    shown = [job for job in queue.latest(study).values() if job.error or job.open]
    template = "live" if study.launched or study.simulated else "steps"
    return page(request, f"admin/study/{template}.html", "Overview", study=study, jobs=shown, **context)


@study_view()
def preview(request: HttpRequest, study: Study) -> HttpResponseBase:
    if study.state == Study.State.DRAFT:
        raise Refusal("Build the pairs first: the preview shows them.")
    return task.preview(request, study)


@require_POST
@study_view()
def rehearse(request: HttpRequest, study: Study) -> HttpResponseBase:
    """On a rehearsal itself, this carries on from where it stopped."""
    rehearsal = study if study.simulated else rehearsal_of(study)
    queue.start(Job.Kind.REHEARSE, rehearsal)
    return redirect(address_of(rehearsal))


@require_POST
@study_view()
def pause(request: HttpRequest, study: Study) -> HttpResponseBase:
    return _move(request, study, launch.pause)


@require_POST
@study_view(post=Role.OWNER)
def resume(request: HttpRequest, study: Study) -> HttpResponseBase:
    return _move(request, study, launch.resume)


@require_POST
@study_view(post=Role.OWNER)
def close(request: HttpRequest, study: Study) -> HttpResponseBase:
    return _move(request, study, launch.close)


@require_POST
@study_view()
def delete(request: HttpRequest, study: Study) -> HttpResponseBase:
    editing.delete(study, request.user)
    messages.success(request, f"“{study}” is being deleted.")
    return redirect("admin:index")


def _move(request: HttpRequest, study: Study, move: Callable[[Study], None]) -> HttpResponseBase:
    before = study.state
    try:
        move(study)
    finally:
        # The study may have moved although its marketplace could not be told.
        if study.state != before:
            Action.log(move.__name__, study, user=request.user)
    return back(request, study)


def _collection(study: Study, route: Recruitment) -> dict[str, Any]:
    return {
        "counts": progress(study),
        "grid": cell_grid((*cell, {"wanted": wanted, "got": got}) for *cell, wanted, got in by_cell(study)),
        "flags": [(FLAGS.get(flag, flag), count) for flag, count in by_flag(study).items()],
        "spending": recruiting.spending(study),
        "to_decide": route.payments.filter(state__in=NEED_A_PERSON).count(),
        "public": bool(settings.PAIRLAB_PUBLIC_URL),
        "link": recruiting.route_of(route).entry_url(),
    }
