"""The page that a participant opens."""

import secrets
from dataclasses import replace

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.loader import render_to_string

from studies import recruiting
from studies.errors import Refusal
from studies.lifecycle import arrival
from studies.models import Recruitment, Study
from studies.participation.errors import TaskRefusal
from studies.participation.texts import page_context


def arrive(request: HttpRequest, key: str, personal: str = "") -> HttpResponse:
    study = Study.objects.select_related("dataset").filter(key=key).first()
    try:
        if study is None:
            raise TaskRefusal("There is no study at this address. Check that you have the whole link.", 404)
        recruitment = recruiting.current(study, request.GET)
        visitor = recruiting.identify(recruitment, request.GET)
        if visitor.preview:
            return _page(study, recruitment, {"lookOnly": True})
        if visitor.anonymous:
            if not personal:
                return HttpResponseRedirect(f"{secrets.token_hex(16)}/")
            visitor = replace(visitor, worker_id=f"open:{personal}")
        return _page(study, recruitment, vars(arrival.welcome(study, recruitment, visitor)))
    except Refusal as refusal:
        notice = render_to_string("task/notice.html", {"study": study, "message": refusal})
        return HttpResponse(notice, status=getattr(refusal, "status", 403))


def preview(request: HttpRequest, study: Study) -> HttpResponse:
    """The task as a researcher tries it. The caller has checked that the study is theirs."""
    return _page(study, recruiting.current(study), {"preview": arrival.preview(study)})


def _page(study: Study, recruitment: Recruitment, start: dict[str, object]) -> HttpResponse:
    context = page_context(study, recruitment) | {
        "start": {**start, "exposureMs": study.exposure_ms, "severalBlocks": study.blocks_per_person > 1},
    }
    return HttpResponse(render_to_string("task/task.html", context))
