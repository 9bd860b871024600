"""What the task page's script calls. Each request carries a signed token."""

import json
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import F
from django.http import HttpRequest, HttpResponse, JsonResponse

from studies.errors import Refusal
from studies.lifecycle import arrival
from studies.models import Study
from studies.participation import answers, sittings, stimuli
from studies.participation.errors import TaskRefusal
from studies.participation.tokens import read_entry, read_ticket
from studies.views.addresses import client_address

MAX_BODY_BYTES = 100_000

Json = dict[str, Any]


def refuse(refusal: Refusal) -> HttpResponse:
    return JsonResponse({"error": str(refusal)}, status=getattr(refusal, "status", 409))


def endpoint(view: Callable[[HttpRequest, Json], Json]) -> Callable[[HttpRequest], HttpResponse]:
    @wraps(view)
    def respond(request: HttpRequest) -> HttpResponse:
        try:
            return JsonResponse(view(request, _body(request)))
        except Refusal as refusal:
            return refuse(refusal)

    return respond


def _body(request: HttpRequest) -> Json:
    if request.method != "POST":
        raise TaskRefusal("This address takes only POST requests.", 405)
    if len(content := request.read(MAX_BODY_BYTES + 1)) > MAX_BODY_BYTES:
        raise TaskRefusal(f"This request is over the limit of {MAX_BODY_BYTES:,} bytes.", 413)
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise TaskRefusal("This request is not a JSON object.", 400)
    return body


@endpoint
def consent(request: HttpRequest, body: Json) -> Json:
    entry = read_entry(body.get("token"))
    if body.get("adult") is not True:
        raise TaskRefusal("You must be 18 or over to take part.", 400)
    return arrival.consent(entry, address=client_address(request), device=body.get("device"))


@endpoint
def decline(request: HttpRequest, body: Json) -> Json:
    entry = read_entry(body.get("token"))
    Study.objects.filter(recruitments=entry.recruitment_id).update(declined=F("declined") + 1)
    return {}


@endpoint
def store_answers(request: HttpRequest, body: Json) -> Json:
    ticket = read_ticket(body.get("token"))
    return {"stored": answers.store(ticket, body.get("answers"), renew=body.get("renew") is True)}


@endpoint
def state(request: HttpRequest, body: Json) -> Json:
    with transaction.atomic():
        return arrival.resume(sittings.lock(read_ticket(body.get("token"))))


@endpoint
def finish(request: HttpRequest, body: Json) -> Json:
    return arrival.finish(read_ticket(body.get("token")))


@endpoint
def about(request: HttpRequest, body: Json) -> Json:
    sittings.describe(read_ticket(body.get("token")), body.get("replies"))
    return {}


@endpoint
def withdraw(request: HttpRequest, body: Json) -> Json:
    return arrival.withdraw(read_ticket(body.get("token")))


def photo(request: HttpRequest, token: str, stage: str, position: str, side: str) -> HttpResponse:
    """Addressed by its place in the sitting, so the address says nothing about the photo."""
    try:
        ticket = read_ticket(token)
        name = stimuli.picture_of(ticket, practice=stage == "practice", position=int(position), left=side == "left")
        with default_storage.open(name) as picture:
            return HttpResponse(picture.read(), content_type="image/jpeg")
    except FileNotFoundError:
        return refuse(TaskRefusal("This photo is not available.", 404))
    except Refusal as refusal:
        return refuse(refusal)
