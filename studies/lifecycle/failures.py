"""A study whose sittings keep failing pauses itself, before its budget goes on work that counts for nothing."""

from collections import Counter
from datetime import datetime

from django.db import transaction

from studies import recruiting
from studies.models import Action, Payment, Recruitment, Study
from studies.participation.quality import FLAGS

FIRST = 5
LATEST, FAILED_OF_LATEST = 12, 10  # If a fifth of people fail by chance, this many do so once in 200,000 looks.
NO_JUDGMENTS, NO_SITTING = "few-judgments", "no-sitting"
CAUSES = FLAGS | {NO_SITTING: "was handed in with no finished sitting"}


def pause_if_failing(study: Study) -> None:
    """Call it outside any transaction that holds a sitting. The next sync halts the marketplace's postings."""
    recruitment = recruiting.current(study)
    since = recruitment.resumed_at or recruitment.confirmed_at
    if not since or study.state != Study.State.COLLECTING:
        return
    outcomes = _latest_outcomes(study, since)
    failed = [causes for causes in outcomes if causes]
    if not (recruitment.reward or study.credit or recruitment.route == Recruitment.Via.SONA):
        # Nothing is being spent, and a careless crowd should not shut the study. Only what may be our fault counts.
        failed = [causes for causes in failed if NO_JUDGMENTS in causes]
    if len(failed) < FAILED_OF_LATEST and not FIRST <= len(failed) == len(outcomes):
        return
    reason = _explained(failed, len(outcomes))
    with transaction.atomic():
        if Study.objects.filter(pk=study.pk, state=Study.State.COLLECTING).move(Study.State.PAUSED):
            Recruitment.objects.filter(pk=recruitment.pk).update(paused_because=reason, sync_at=None)
            Action.log("pause", study, reason)
    study.refresh_from_db()


def _latest_outcomes(study: Study, since: datetime) -> list[list[str]]:
    """For each of the latest pieces of finished work, why it does not count: nothing, if it does."""
    finished = study.sittings.filter(finished_at__gt=since).order_by("-finished_at")
    outcomes = list(finished.values_list("finished_at", "excluded_by")[:LATEST])
    empty = Payment.objects.filter(
        recruitment__study=study, state=Payment.State.HELD, kind=Payment.Kind.REWARD, sitting=None, created_at__gt=since
    )
    outcomes += [(at, [NO_SITTING]) for at in empty.values_list("created_at", flat=True)]
    return [causes for _, causes in sorted(outcomes, reverse=True)[:LATEST]]


def _explained(failed: list[list[str]], out_of: int) -> str:
    counts = Counter(cause for causes in failed for cause in causes)
    causes = "; ".join(f"{CAUSES.get(cause, cause)} ({count})" for cause, count in counts.most_common(3))
    advice = "Preview the task, and consider where its participants are coming from."
    if NO_JUDGMENTS in counts:
        advice = "The photos may not be loading: preview the task, and run `pairlab doctor`."
    return (
        f"Pairlab paused the study, because {len(failed)} of its latest {out_of} sittings could not be used: "
        f"{causes}. {advice} Then resume it."
    )
