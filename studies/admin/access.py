"""Every page about a team's things finds them through these, so that no other team's can be reached."""

from collections.abc import Callable
from functools import wraps
from io import BytesIO
from typing import IO, Any

from django.contrib import messages
from django.db.models import QuerySet
from django.http import FileResponse, HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from studies.admin.site import site
from studies.errors import Refusal
from studies.models import Action, Dataset, Role, Study, Team

View = Callable[..., HttpResponseBase]


def studies_of(user: Any, role: Role = Role.VIEWER) -> QuerySet[Study]:
    return Study.objects.filter(dataset__team__in=Team.of(user, role)).select_related("dataset__team")


def datasets_of(user: Any, role: Role = Role.VIEWER) -> QuerySet[Dataset]:
    return Dataset.objects.filter(team__in=Team.of(user, role)).select_related("team")


def team_of(subject: Study | Dataset | Team) -> Team:
    if isinstance(subject, Study):
        return subject.dataset.team
    return subject.team if isinstance(subject, Dataset) else subject


def scoped(visible: Callable[[Any], QuerySet[Any]]) -> Callable[..., Callable[[View], View]]:
    """Make a decorator that swaps a view's `pk` for the object, given the roles needed to look and to act.

    Another team's object is not found. A refused POST goes back to its page with the reason.
    """

    def needing(get: Role = Role.VIEWER, post: Role = Role.EDITOR) -> Callable[[View], View]:
        def decorate(view: View) -> View:
            @wraps(view)
            def guarded(request: HttpRequest, pk: int, **arguments: Any) -> HttpResponseBase:
                subject = get_object_or_404(visible(request.user), pk=pk)
                looking = request.method in ("GET", "HEAD")
                needed, held = get if looking else max(get, post), team_of(subject).role_of(request.user)
                if held < needed:
                    context = {"needed": needed.name.lower(), "team": team_of(subject)}
                    reply = page(request, "admin/forbidden.html", "Your role does not allow this", **context)
                    reply.status_code = 403
                    return reply
                request.role = held  # type: ignore[attr-defined]
                try:
                    return view(request, subject, **arguments)
                except Refusal as refusal:
                    messages.error(request, str(refusal))
                    return back(request, subject) if not looking else redirect(address_of(subject))

            return guarded

        return decorate

    return needing


study_view = scoped(studies_of)
dataset_view = scoped(datasets_of)
team_view = scoped(Team.of)


def address_of(subject: Study | Dataset | Team) -> str:
    return reverse(f"admin:{subject._meta.model_name}", args=[subject.pk])


def back(request: HttpRequest, subject: Study | Dataset | Team) -> HttpResponseBase:
    came_from = request.headers.get("Referer", "")
    ours = url_has_allowed_host_and_scheme(came_from, request.get_host())
    return redirect(came_from if ours else address_of(subject))


def page(request: HttpRequest, template: str, title: str, **context: Any) -> TemplateResponse:
    role = getattr(request, "role", 0)
    rights = {"can_edit": role >= Role.EDITOR, "is_owner": role >= Role.OWNER}
    return TemplateResponse(request, template, site.each_context(request) | rights | {"title": title} | context)


def posted(request: HttpRequest) -> tuple[Any, Any]:
    """A form's data and files: none unless the request is a POST."""
    return (request.POST, request.FILES) if request.method == "POST" else (None, None)


def download(
    request: HttpRequest, subject: Study | Dataset, name: str, content: bytes | IO[bytes], inline: bool = False
) -> FileResponse:
    """Send a file, and log the export."""
    Action.log("export", subject, name, request.user)
    file = BytesIO(content) if isinstance(content, bytes) else content
    return FileResponse(file, filename=name, as_attachment=not inline)
