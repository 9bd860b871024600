"""On a laptop that is open to a room or a tunnel, only the task answers anyone else."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.http import HttpRequest, HttpResponse, HttpResponseNotFound
from django.http.request import split_domain_port

from pairlab.middleware import Handler

FOR_ANYONE = ("/static/task/", "/health")
# A tunnel connects from this machine too. These headers, or the name that it was asked for, give it away.
OF_A_PROXY = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Real-IP")
OWN_NAMES = ("127.0.0.1", "localhost", "[::1]")


def admin_stays_here(get_response: Handler) -> Handler:
    """The task's own requests have been answered before this."""
    if not settings.PAIRLAB_TASK_ONLY:
        raise MiddlewareNotUsed

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path_info.startswith(FOR_ANYONE) or _from_this_machine(request):
            return get_response(request)
        return HttpResponseNotFound("Please use the whole link that you were given.", content_type="text/plain")

    return middleware


def _from_this_machine(request: HttpRequest) -> bool:
    name, _ = split_domain_port(request.headers.get("Host", ""))
    relayed = any(header in request.headers for header in OF_A_PROXY)
    peer = request.META["REMOTE_ADDR"].removeprefix("::ffff:")
    listened_on = urlsplit(settings.PAIRLAB_LOCAL_URL).hostname  # With --host, the site may not be on loopback at all.
    direct = name in OWN_NAMES if ip_address(peer).is_loopback else peer == listened_on == name.strip("[]")
    return direct and not relayed
