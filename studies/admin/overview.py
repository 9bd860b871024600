"""A study's first page: the steps to its launch, then how collection is going."""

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
from studies.models import Job, Payment, Recruitment, Role, Study
from studies.participation.progress import by_cell, by_condition, by_flag, motion_failures, progress
from studies.participation.quality import FLAGS
from studies.recruiting.identity import unchecked
from studies.recruiting.lists import payments_of
from studies.recruiting.routes import launched_routes, route_of
from studies.rehearsal.rehearse import rehearsal_of
from studies.scoring import control as scoring
from studies.scoring import crops
from studies.views import task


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
    crops.require_all(study)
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
    launch.pause(study, request.user)
    return back(request, study)


@require_POST
@study_view(post=Role.OWNER)
def resume(request: HttpRequest, study: Study) -> HttpResponseBase:
    launch.resume(study, request.user)
    return back(request, study)


@require_POST
@study_view(post=Role.OWNER)
def close(request: HttpRequest, study: Study) -> HttpResponseBase:
    launch.close(study, request.user)
    return back(request, study)


@require_POST
@study_view()
def delete(request: HttpRequest, study: Study) -> HttpResponseBase:
    editing.delete(study, request.user)
    messages.success(request, f"“{study}” is being deleted.")
    return redirect("admin:index")


def _collection(study: Study, route: Recruitment) -> dict[str, Any]:
    return {
        "counts": progress(study),
        "grid": cell_grid((*cell, {"wanted": wanted, "got": got}) for *cell, wanted, got in by_cell(study)),
        "conditions": by_condition(study) if len(study.all_conditions) > 1 else [],
        "motion": dict(zip(("failed", "took"), motion_failures(study), strict=True)),
        "flags": [(FLAGS.get(flag, flag), count) for flag, count in by_flag(study).items()],
        "spending": [total for total in recruiting.spending(study).values() if total.budget or total.committed],
        "troubles": recruiting.troubles(study),
        "unchecked": sum(unchecked(one).count() for one in launched_routes(study) if route_of(one).has_export),
        "to_decide": payments_of(study).filter(state__in=Payment.NEEDING_A_DECISION).count(),
        "public": bool(settings.PAIRLAB_PUBLIC_URL),
        "link": route_of(route).entry_url(),
    }
