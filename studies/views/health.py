from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse

from studies.models import Heartbeat
from studies.operations.identity import site_id


def health(request: HttpRequest) -> HttpResponse:
    try:
        Heartbeat.objects.exists()
    except DatabaseError:
        return JsonResponse({"error": "The database is not answering."}, status=503)
    return JsonResponse({"site": site_id()})
