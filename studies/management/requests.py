"""The command line's confirmation before any photo goes to an endpoint."""

import sys
from typing import Any

from django.core.management.base import CommandParser
from django.db import transaction

from studies.errors import Refusal
from studies.models import Contestant, Study
from studies.scoring import answering


def add_arguments(parser: CommandParser) -> None:
    parser.add_argument("--confirm-requests", metavar="N", help="agree to this many requests to endpoints")
    parser.add_argument(
        "--endpoint-consent", metavar="TEXT", default="", help="what lets the dataset's photos go to those endpoints"
    )


def confirm_requests(study: Study, options: dict[str, Any]) -> None:
    """The researcher types the number, at the prompt or as an option, so a changed design stops a script."""
    waiting = study.contestants.filter(state=Contestant.State.WAITING)
    if not (proposals := list(filter(None, map(answering.proposal, waiting)))):
        return
    print(*proposals, sep="\n", flush=True)
    total, consented = sum(each.requests for each in proposals), all(each.consented for each in proposals)
    statement, typed = options["endpoint_consent"].strip(), options["confirm_requests"]
    if not (consented or statement) and sys.stdin.isatty():
        statement = input("What in the dataset's consent or licence covers sending its photos there? ").strip()
    if typed is None and sys.stdin.isatty():
        typed = input(f"To go ahead, type the number of requests ({total}): ")
    if not answering.is_typed(total, typed or "") or not (consented or statement):
        consent = "" if consented else ' --endpoint-consent "WHAT IN THE DATASET\'S CONSENT COVERS THIS"'
        advice = f"Nothing was sent. To go ahead, run again with --confirm-requests {total}{consent}"
        if not study.simulated:
            raise Refusal(advice)
        print(f"The rehearsal goes on without it. {advice}", flush=True)
        return
    with transaction.atomic():
        for each in proposals:
            answering.confirm(each.contestant, str(each.requests), statement)
