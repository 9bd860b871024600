"""Show a change's consequences in the terminal, and get the researcher's word."""

import sys
from collections.abc import Callable
from typing import TypeVar

from studies.errors import Refusal
from studies.lifecycle.consequences import PREVIEW, Unconfirmed
from studies.management.confirm import confirm

Result = TypeVar("Result")


def ask_first(
    change: Callable[[str], Result],
    say: Callable[[str], object],
    *,
    yes: bool,
    total: str | None = None,
    final: bool = False,
) -> Result:
    """`change` takes the token of what was confirmed. A script needs `yes` only for what is `final` or far-reaching."""
    try:
        return change(PREVIEW)
    except Unconfirmed as unconfirmed:
        consequences = unconfirmed.consequences
    say("\n  ".join(["If you go ahead:", *consequences.lines]))
    if not yes and sys.stdin.isatty() and not consequences.cost:
        if input("To go ahead, type yes: ").strip().lower() != "yes":
            raise Refusal("Nothing was changed.")
    elif not yes and not sys.stdin.isatty() and (final or consequences.reaches_other_studies):
        raise Refusal("Nothing was changed. To go ahead, run again with --yes")
    if consequences.cost:
        confirm(consequences.cost, consequences.currency, total)
    return change(consequences.token)
