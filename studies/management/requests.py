"""The command line's confirmation before any photo goes to an endpoint."""

import sys
from typing import Any

from django.core.management.base import CommandParser
from django.db import transaction

from studies.errors import Refusal
from studies.models import Contestant, Study
from studies.phrases import counted
from studies.scoring import answering, endpoints


def add_arguments(parser: CommandParser) -> None:
    parser.add_argument("--confirm-requests", metavar="N", help="agree to this many requests to endpoints")
    parser.add_argument(
        "--endpoint-consent", metavar="TEXT", default="", help="what lets the dataset's photos go to those endpoints"
    )


def confirm_requests(study: Study, options: dict[str, Any]) -> None:
    """The researcher types the number, at the prompt or as an option, so a changed design stops a script."""
    waiting = study.contestants.filter(state=Contestant.State.WAITING)
    needed = {contestant: answering.requests_needed(contestant) for contestant in waiting}
    if not needed:
        return
    lacks_consent = False
    for contestant, requests in needed.items():
        endpoint = endpoints.named(contestant.asked_name)
        lacks_consent |= not endpoints.consent_for(study.dataset, endpoint)
        print(
            f"“{contestant}” needs {counted(requests, 'request')}, of two photos each, to {endpoint}. "
            f"With retries, at most {requests * endpoints.RETRY_ALLOWANCE:,} will be sent."
        )
    total, statement, given = sum(needed.values()), options["endpoint_consent"], options["confirm_requests"]
    if lacks_consent and not statement and sys.stdin.isatty():
        statement = input("What in the dataset's consent or licence covers sending its photos there? ")
    if given is None and sys.stdin.isatty():
        given = input(f"To go ahead, type the number of requests ({total}): ")
    if (given or "").replace(",", "").strip() != str(total) or (lacks_consent and not statement.strip()):
        consent = ' --endpoint-consent "WHAT IN THE DATASET\'S CONSENT COVERS THIS"' if lacks_consent else ""
        raise Refusal(f"Nothing was sent. To go ahead, run again with --confirm-requests {total}{consent}")
    with transaction.atomic():
        for contestant, requests in needed.items():
            answering.confirm(contestant, requests, statement)
