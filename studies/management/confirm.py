"""The command line's confirmation before anything is spent."""

import sys
from decimal import Decimal, InvalidOperation

from studies import recruiting
from studies.errors import Refusal
from studies.lifecycle import launch
from studies.models import Study
from studies.reports.outlook import power_sentence


def confirm(total: Decimal, currency: str, given: str | None) -> None:
    """The researcher types the total, at the prompt or after --confirm, so a changed cost stops a script."""
    if given is None and sys.stdin.isatty():
        given = input(f"To go ahead, type the total in {currency} ({total:.2f}): ")
    try:
        agreed = Decimal((given or "").replace(",", "")) == total
    except InvalidOperation:
        agreed = False
    if not agreed:
        raise Refusal(f"Nothing was spent. To accept this cost, run again with --confirm {total:.2f}")


def show_quote(study: Study, quote: recruiting.Quote) -> None:
    for label, text in quote.rows():
        print(f"{label:<40}{text}")
    for note in (*quote.notes, power_sentence(study)):
        print(note)


def confirm_launch(study: Study, total: str | None = None) -> None:
    if study.simulated:
        return launch.launch(study)
    quote = launch.quote(study)
    if quote.free:
        for note in quote.notes:
            print(note)
    else:
        show_quote(study, quote)
        confirm(quote.total, quote.currency, total)
    launch.launch(study, quote.token)
    if error := recruiting.current(study).error:
        print(f"Launched, but not yet posted; Pairlab keeps trying. {error}", file=sys.stderr)
