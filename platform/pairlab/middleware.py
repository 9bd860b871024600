from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.urls import resolve

Handler = Callable[[HttpRequest], HttpResponse]

SITE_POLICY = (
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; object-src 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)
TASK_PREFIXES = ("/s/", "/t/")
# No frame-ancestors: marketplaces frame the task. No form-action: the hand-off posts to them.
TASK_POLICY = "default-src 'self'; img-src 'self' blob:; base-uri 'none'; object-src 'none'"
TASK_HEADERS = {
    "Content-Security-Policy": TASK_POLICY,
    "Cache-Control": "private, no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}


def content_security_policy(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", SITE_POLICY)
        return response

    return middleware


def task_shortcut(get_response: Handler) -> Handler:
    """Serve the task ahead of all other middleware: it has no cookies, login or CSRF token, and may be framed."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if not request.path_info.startswith(TASK_PREFIXES):
            return get_response(request)
        match = resolve(request.path_info, "studies.views.urls")
        response = match.func(request, **match.kwargs)
        for name, value in TASK_HEADERS.items():
            response.headers[name] = value
        return response

    return middleware
