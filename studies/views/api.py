"""What the task page's script calls. Requests carry signed tokens: `visit` for a person, `token` for a sitting."""

import json
import secrets
from base64 import b64encode
from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.translation import gettext_lazy as _

from studies.errors import Refusal
from studies.lifecycle import arrival
from studies.models import Study
from studies.participation import answers, motion, stimuli, visitors
from studies.participation.errors import TaskRefusal
from studies.participation.tokens import read_entry, read_ticket, study_key
from studies.views.addresses import client_address

MAX_BODY_BYTES = 200_000

Json = dict[str, Any]


def endpoint(view: Callable[[HttpRequest, Json], Json | HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    @wraps(view)
    def respond(request: HttpRequest) -> HttpResponse:
        body: Json = {}
        try:
            body = _body(request)
            reply = view(request, body)
        except Refusal as refusal:
            return _refuse(refusal, body)
        return JsonResponse(reply) if isinstance(reply, dict) else reply

    return respond


def _body(request: HttpRequest) -> Json:
    """The page never sends a request that is refused here, so these messages are not translated."""
    if request.method != "POST":
        raise TaskRefusal("This address takes only POST requests.", 405, "invalid")
    if len(content := request.read(MAX_BODY_BYTES + 1)) > MAX_BODY_BYTES:
        raise TaskRefusal(f"This request is over the limit of {MAX_BODY_BYTES:,} bytes.", 413, "invalid")
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise TaskRefusal("This request is not a JSON object.", 400, "invalid")
    return body


def _refuse(refusal: Refusal, body: Json) -> HttpResponse:
    study = Study.objects.filter(key=study_key(body.get("visit")) or study_key(body.get("token"))).first()
    with study.speaking() if study else nullcontext():
        reply = {"error": str(refusal), "reason": getattr(refusal, "reason", "refused")}
    return JsonResponse(reply, status=getattr(refusal, "status", 409))


@endpoint
def visit(request: HttpRequest, body: Json) -> Json:
    return arrival.revisit(read_entry(body.get("visit")), body.get("code"))


@endpoint
def consent(request: HttpRequest, body: Json) -> Json:
    entry = read_entry(body.get("visit"))
    if body.get("adult") is not True:
        raise TaskRefusal(_("You must be 18 or over to take part."), 400, "invalid")
    return arrival.consent(
        entry,
        address=client_address(request),
        device=body.get("device"),
        px=body.get("px"),
        signs=visitors.signs_of_automation(request.headers, body.get("signs")),
    )


@endpoint
def decline(request: HttpRequest, body: Json) -> Json:
    return arrival.decline(read_entry(body.get("visit")))


@endpoint
def photos(request: HttpRequest, body: Json) -> HttpResponse:
    """Pairs are asked for by their place in the sitting, so nothing in the exchange says what a photo is of."""
    ticket, parts = read_ticket(body.get("token")), []
    for pair in stimuli.serve(ticket, body.get("positions"), practice=body.get("stage") == "practice"):
        for side, picture in (("left", pair.left), ("right", pair.right)):
            parts.append((f'"{pair.position}/{side}"; filename="{side}.jpg"\r\nContent-Type: image/jpeg', picture))
        if pair.receipt:
            parts.append((f'"{pair.position}/receipt"', pair.receipt.encode()))
        if pair.shapes:
            parts.append((f'"{pair.position}/shapes"', b"yes"))
    return _form_data(parts or [('"none"', b"")])  # Browsers refuse a form with no part.


def _form_data(parts: list[tuple[str, bytes]]) -> HttpResponse:
    boundary, pieces = secrets.token_hex(16), []
    for naming, content in parts:
        pieces += [f"--{boundary}\r\nContent-Disposition: form-data; name={naming}\r\n\r\n".encode(), content, b"\r\n"]
    pieces.append(f"--{boundary}--\r\n".encode())
    return HttpResponse(b"".join(pieces), content_type=f"multipart/form-data; boundary={boundary}")


@endpoint
def shown(request: HttpRequest, body: Json) -> Json:
    stimuli.note_shown(read_ticket(body.get("token")), body.get("position"))
    return {}


@endpoint
def store_answers(request: HttpRequest, body: Json) -> Json:
    ticket, given = read_ticket(body.get("token")), body.get("answers")
    try:
        return answers.store(ticket, given, renew=body.get("renew") is True)._asdict()
    except answers.Lapsed:
        arrival.readmit(ticket)
        return answers.store(ticket, given, renew=True)._asdict()


@endpoint
def dots(request: HttpRequest, body: Json) -> Json:
    clips = [b64encode(clip).decode() for clip in arrival.dots(read_ticket(body.get("token")))]
    return {"clips": clips, "frames": motion.FRAMES, "dots": motion.DOTS, "fps": motion.FPS, "size": motion.SIZE}


@endpoint
def answer_motion(request: HttpRequest, body: Json) -> Json:
    motion_try = body.get("try"), body.get("directions")
    return arrival.finish(read_entry(body.get("visit")), read_ticket(body.get("token")), motion_try)


@endpoint
def finish(request: HttpRequest, body: Json) -> Json:
    return arrival.finish(read_entry(body.get("visit")), read_ticket(body.get("token")))


@endpoint
def about(request: HttpRequest, body: Json) -> Json:
    return arrival.about(read_entry(body.get("visit")), body.get("replies"))


@endpoint
def withdraw(request: HttpRequest, body: Json) -> Json:
    return arrival.withdraw(read_entry(body.get("visit"), however_old=True))
