"""The record of what changed after launch."""

from typing import Any

from django.db.models import Max

from studies.errors import Refusal
from studies.models import Action, Amendment, Study
from studies.phrases import without

LONGEST_REASON = 1000


def checked_reason(reason: str) -> str:
    reason = " ".join(reason.split())
    if not reason.isprintable() or not 0 < len(reason) <= LONGEST_REASON:
        raise Refusal(f"Give a reason for the amendment, of up to {LONGEST_REASON:,} characters. The report prints it.")
    return reason


def record(
    study: Study, kind: Amendment.Kind, summary: str, reason: str, user: Any = None, **private: Any
) -> Amendment:
    finished = study.sittings.filter(finished_at__isnull=False).count()
    reason = checked_reason(reason)
    Action.log("erasure" if kind == Amendment.Kind.ERASURE else "amendment", study, summary, user)
    return study.amendments.create(kind=kind, summary=summary, reason=reason, sittings=finished, **private)


def sittings_under_another_question(study: Study) -> int:
    """How many had finished when the question was last reworded."""
    rewordings = study.amendments.filter(kind=Amendment.Kind.TEXT, summary__regex=r"^Corrected the [^.]*question")
    return rewordings.aggregate(most=Max("sittings", default=0))["most"]


def listed_deviations(study: Study) -> list[str]:
    """For the report, which is shared, and so names no photo."""
    lines = []
    for each in study.amendments.select_related("photo"):
        names = [each.photo.item, each.photo.file_name, each.photo.person] if each.photo else []
        reason = without(each.reason, names, "[name withheld]")
        lines.append(f"{each.at:%Y-%m-%d}, with {each.sittings:,} of the sittings finished. {each} Reason: {reason}")
    return lines
