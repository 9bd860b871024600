"""Erase a participant: their answers at once, and their id when their pay is settled."""

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from studies.erasure import worker_ids
from studies.erasure.redaction import scrub
from studies.errors import Refusal
from studies.lifecycle.amend import recount
from studies.lifecycle.deviations import record
from studies.models import Amendment, Erasure, Recruitment, Sitting, Study
from studies.participation import standing, texts
from studies.phrases import counted
from studies.recruiting.locks import study_lock

Via = Recruitment.Via
# Their ids name one person everywhere. Elsewhere, “17” may be someone else in the next study.
LASTING_IDS = [Via.PROLIFIC, Via.PROLIFIC_LINK, Via.MTURK, Via.CONNECT]


def find(study: Study, who: str) -> dict[Study, set[str]]:
    """The person's ids in the study, in its pilots and, on a marketplace, in the team's other studies."""
    main = study.pilot_of or study
    # SONA's codes are for one sign-up, so the same code in a pilot is someone else's.
    related = Q(pk=study.pk) | ((Q(pk=main.pk) | Q(pilot_of=main)) & ~Q(recruitments__route=Via.SONA))
    if study.recruitments.filter(route__in=LASTING_IDS).exists():
        related |= Q(dataset__team=study.dataset.team_id, recruitments__route__in=LASTING_IDS)
    studies = Study.objects.filter(related).distinct() if who else Study.objects.none()
    if found := {each: ids for each in studies if (ids := worker_ids.ids_of(each, who))}:
        return found
    raise Refusal(f"No participant of this study has the id, code or invitation “{who}”.")


def foresee(study: Study, who: str | None) -> list[str]:
    if who is None:
        return ["Once the study is closed and paid, every id and free-text reply is erased. The answers stay."]
    lines = []
    for each, ids in find(study, who).items():
        theirs = each.sittings.filter(participant__worker_id__in=ids)
        lines.append(f"“{each}” loses the answers and replies of {counted(theirs.count(), 'sitting')}.")
        if theirs.filter(state=Sitting.State.WON).exists():
            refill = "stay short of answers" if each.closed_at else "go to someone else, within the budget"
            lines.append(f"Their pairs {refill}.")
    return [*lines, "Their id is erased once their pay is settled."]


def _targets(erasure: Erasure) -> dict[Study, set[str] | None]:
    assert erasure.study
    if erasure.everyone:
        return dict.fromkeys([erasure.study, *erasure.study.pilots.all()])
    try:
        return dict(find(erasure.study, erasure.who))
    except Refusal:  # Another erasure came first.
        return {}


@transaction.atomic
def begin(erasure: Erasure) -> None:
    targets = _targets(erasure)
    for study, ids in targets.items():
        if ids is None:
            _unlink(study)
            continue
        theirs = list(study.sittings.filter(participant__worker_id__in=ids).select_for_update(no_key=True, of=["self"]))
        for sitting in theirs:
            standing.erase(sitting)
        if theirs:
            summary = "Erased one participant and their answers, which any earlier report included."
            record(study, Amendment.Kind.ERASURE, summary, "An erasure request.")
            recount(study)
    erasure.exports, erasure.begun_at = [study.pk for study in targets], timezone.now()
    erasure.save()


def _unlink(study: Study) -> None:
    """At the retention date the answers stay, without the ids or anything that people typed."""
    main = study.pilot_of or study
    for each in (study, main):
        if not each.closed_at and (each.launched or study == main):
            raise Refusal(f"“{each}” has to close first: until then, the ids keep people from answering twice.")
    typed = [question for question, choices in texts.questions_about_you(study).items() if not choices]
    for sitting in study.sittings.exclude(about_you={}) if typed else ():
        sitting.about_you = {question: reply for question, reply in sitting.about_you.items() if question not in typed}
        sitting.save(update_fields=["about_you"])


def forget_ids(erasure: Erasure) -> None:
    names, waiting = {erasure.who}, None
    for study, ids in _targets(erasure).items():
        try:
            with study_lock(study.pk), transaction.atomic():
                known = ids or set(study.participants.values_list("worker_id", flat=True))
                worker_ids.forget(study, ids)
                scrub(erasure.dataset.team, names | known)
        except Refusal as refusal:
            waiting = refusal
    if waiting:
        raise waiting
    erasure.who = ""
    erasure.save(update_fields=["who"])
