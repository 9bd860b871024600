from django.conf import settings
from django.http import HttpRequest


def client_address(request: HttpRequest) -> str:
    """The visitor's address. Only the entries that our own proxies appended can be trusted."""
    hops = [
        *request.META.get("HTTP_X_FORWARDED_FOR", "").replace(",", " ").split(),
        request.META.get("REMOTE_ADDR", ""),
    ]
    return hops[-min(settings.PAIRLAB_PROXIES + 1, len(hops))]
