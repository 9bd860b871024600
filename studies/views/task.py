"""The page that a participant opens."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import get_language_from_request
from django.utils.translation import gettext as _

from pairlab.middleware import TASK_POLICY
from studies import recruiting
from studies.errors import Refusal
from studies.languages import catalogues
from studies.lifecycle import arrival, screens
from studies.models import Recruitment, Study
from studies.participation.texts import devices_allowed

# Named in the page, so that a slow line fetches them all at once.
SCRIPTS = ("codes", "motion", "pairs", "person", "photos", "presses", "screens", "server", "sitting")


def arrive(request: HttpRequest, key: str, personal: str = "") -> HttpResponse:
    """`personal` is the last part of the addresses that open links once gave out."""
    study = Study.objects.select_related("dataset").filter(key=key).first()
    if study is None:
        return no_study(request)
    recruitment = recruiting.route_for(study, request.GET)
    with study.speaking():
        try:
            visitor = recruiting.identify(recruitment, request.GET)
            if visitor.preview:
                return _page(study, recruitment, {"lookOnly": True})
            visit = arrival.welcome(study, recruitment, visitor)
        except Refusal as refusal:
            context = {"message": str(refusal), "way_back": recruiting.way_back(recruitment)}
            notice = screens.render(study, "task/notice.html", context)
            return HttpResponse(notice, status=getattr(refusal, "status", 403))
    return _page(study, recruitment, {"visit": visit, "personal": personal})


def no_study(request: HttpRequest) -> HttpResponse:
    """With no study to name a language, the browser's is used."""
    asked = catalogues.base_of(get_language_from_request(request))
    blank = Study(language=asked if asked in catalogues.TRANSLATED else "en")
    with blank.speaking():
        message = _("There is no study at this address. Check that you have the whole link.")
    return HttpResponse(screens.render(blank, "task/notice.html", {"message": message}), status=404)


def preview(request: HttpRequest, study: Study) -> HttpResponse:
    """The task as a researcher tries it. The caller has checked that the study is theirs."""
    names = [condition.name for condition in study.all_conditions]
    asked = request.GET.get("condition", names[0])
    if asked not in names:
        raise Refusal(f"The study has no condition called “{asked}”.")
    visit = arrival.preview(study, names.index(asked))
    response = _page(study, recruiting.current(study), {"visit": visit, "preview": True})
    response["Content-Security-Policy"] = f"{TASK_POLICY}; frame-ancestors 'none'"
    return response


def _page(study: Study, recruitment: Recruitment, start: dict[str, Any]) -> HttpResponse:
    start |= {
        "link": reverse("task:arrive", args=[study.key]),
        "words": screens.script_words(study),
        "devices": devices_allowed(study),
        "leastPx": study.least_photo_px,
        "mask": study.mask,
    }
    context = screens.screen_context(study, recruitment)
    context |= {"start": start, "screens": screens.screen_templates(study), "scripts": SCRIPTS}
    return HttpResponse(screens.render(study, "task/task.html", context))
