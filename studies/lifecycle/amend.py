"""Change a launched study. Answers already given are kept, and each change is recorded with its reason."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Max

from studies import recruiting
from studies.errors import Refusal
from studies.lifecycle import editing
from studies.lifecycle.consequences import Consequences, back_to_draft
from studies.lifecycle.deviations import checked_reason, record
from studies.lifecycle.recruit import sync
from studies.models import Action, Amendment, Contestant, Recruitment, Study, Tally
from studies.participation import dealing, texts
from studies.participation.progress import refresh_tally
from studies.phrases import counted, listed
from studies.recruiting import decisions
from studies.recruiting.locks import study_lock
from studies.scoring import control as scoring

Kind = Amendment.Kind
TEXTS = ["consent", "instructions", "question", "debrief", "contact", "wording", *Study.SECTIONS["ethics"]]


@contextmanager
def amending(study: Study, reason: str, confirmed: str | None = None) -> Iterator[None]:
    """Make a change whole or not at all. Its consequences are read off what it did, and undone unless confirmed."""
    checked_reason(reason)
    try:
        with study_lock(study.pk), transaction.atomic():
            study.refresh_from_db(from_queryset=Study.objects.select_for_update(no_key=True))
            if not study.launched:
                raise Refusal("The study has not launched, so its settings can simply be changed.")
            seats = study.seats.count()
            ready = list(study.dataset.studies.filter(state=Study.State.READY, simulated=False))
            on_dataset = Amendment.objects.filter(study__dataset=study.dataset_id)
            last = on_dataset.aggregate(last=Max("pk", default=0))["last"]
            yield
            made = list(on_dataset.filter(pk__gt=last).select_related("study"))
            for amendment in made:
                scoring.catch_up(amendment.study)
            consequences = _consequences(study, made, ready)
            if added := study.seats.count() - seats:
                _fund(study, added, consequences)
            consequences.require(confirmed)
    finally:
        study.refresh_from_db()
    recount(study)
    sync(study)
    study.refresh_from_db()


def _consequences(study: Study, made: list[Amendment], were_ready: list[Study]) -> Consequences:
    here = [each.summary for each in made if each.study == study]
    for model in study.contestants.filter(state=Contestant.State.WAITING):
        here.append(f"The model “{model}” waits for you to confirm its new requests.")
    elsewhere = [
        f"In “{each.study}”: {each.summary}"
        for each in made
        if not each.study.simulated and study.pk not in (each.study.pk, each.study.pilot_of_id)
    ]
    drafts = study.dataset.studies.filter(pk__in=[each.pk for each in were_ready], state=Study.State.DRAFT)
    elsewhere += [back_to_draft(each) for each in drafts.order_by("pk")]
    return Consequences(here + elsewhere, reaches_other_studies=bool(elsewhere))


def recount(study: Study) -> None:
    Tally.objects.filter(study=study).delete()
    refresh_tally(study)


def _fund(study: Study, seats: int, consequences: Consequences) -> None:
    if study.erasures.filter(everyone=True, begun_at__isnull=False).exists():
        raise Refusal("Its participants' ids are erased, so the study could not keep them from answering twice.")
    # A route that is not confirmed yet has no place cost: its own launch quotes for these seats.
    recruitment = recruiting.current(study)
    consequences.lines.append(f"This needs {counted(seats, 'more sitting')}.")
    if cost := seats * recruitment.place_cost:
        consequences.lines.append(f"That costs {recruitment.money(cost)} with fees, and the budget rises by as much.")
        if not study.simulated:
            consequences.cost, consequences.currency = cost, recruitment.currency
        decisions.raise_budget(recruitment, (recruitment.budget or 0) + cost)
    if Study.objects.filter(pk=study.pk, state=Study.State.CLOSED).move(Study.State.PAUSED, closed_at=None):
        consequences.lines.append("The study opens again, paused: resume it to recruit.")
    study.recruitments.filter(pk=recruitment.pk).update(settled_at=None, sync_at=None)


def _set(study: Study, name: str, value: object) -> None:
    field: Any = Study._meta.get_field(name)
    try:
        setattr(study, name, field.clean(value, study))
    except ValidationError as error:
        raise Refusal(f"{field.verbose_name.capitalize()}: {' '.join(error.messages)}") from None
    study.save(update_fields=[name])


def correct_texts(
    study: Study, *, reason: str, confirmed: str | None = None, user: Any = None, **new_texts: str
) -> None:
    """`new_texts` has keys from TEXTS. An emptied text becomes the standard one."""
    with amending(study, reason, confirmed):
        before, versions = study.settings(), study.consent_texts.count()
        for name, text in new_texts.items():
            _set(study, name, text.replace("\r\n", "\n").strip())
        if study.question != before["question"]:
            # The standard texts quote the question.
            asked = texts.texts_of(study).question
            for name in ("consent", "instructions"):
                if before["question"] not in asked or getattr(study, name) == before[name]:
                    _set(study, name, getattr(study, name).replace(before["question"], asked))
        editing.check_settings(study)
        texts.freeze(study)
        changed = [name for name in TEXTS if getattr(study, name) != before[name]]
        if not changed:
            raise Refusal("That is the wording that the study already has.")
        summary = f"Corrected the {listed([name.replace('_', ' ') for name in changed])}."
        if "question" in changed:
            summary += f" The question had been: “{before['question']}”"
            summary += " Answers to either are scored as choosing the higher value."
        if study.consent_texts.count() > versions:
            summary += f" The consent page became version {texts.consent_of(study, recruiting.current(study)).version}."
        earlier = "\n\n".join(f"The {name.replace('_', ' ')} was: {before[name] or '(empty)'}" for name in changed)
        record(study, Kind.TEXT, summary, reason, user, detail=earlier)


def add_answers(study: Study, *, answers: int, reason: str, confirmed: str | None = None, user: Any = None) -> None:
    """`answers` is the new number wanted for each pair."""
    with amending(study, reason, confirmed):
        before = study.answers_per_pair
        if answers <= before:
            raise Refusal(f"The study already wants {counted(before, 'answer')} for each pair. Give a higher number.")
        _set(study, "answers_per_pair", answers)
        dealing.add_seats(study, before)
        record(study, Kind.ANSWERS, f"Raised the answers per pair from {before} to {answers}.", reason, user)


def raise_budget(recruitment: Recruitment, *, budget: Decimal, reason: str, user: Any = None) -> None:
    with amending(recruitment.study, reason):
        recruitment.refresh_from_db()
        before = recruitment.budget
        decisions.raise_budget(recruitment, budget)
        summary = f"Raised the budget from {before:,.2f} to {recruitment.money(budget)}."
        record(recruitment.study, Kind.BUDGET, summary, reason, user)


def change_route(study: Study, save: Callable[[], Recruitment], reason: str, user: Any = None) -> None:
    """`save` stores the new route, which spends nothing until its launch. Before any launch, it is no amendment."""
    if not study.launched:
        chosen = save()
        Action.log("recruiting", study, f"Chose {chosen}", user)
        return

    def worded(route: Recruitment) -> str:
        pay = f"{route.money(route.reward)} a block" if route.reward else "unpaid"
        return f"{route} ({pay})"

    with amending(study, reason):
        old = worded(recruiting.current(study))
        new = worded(save())
        record(study, Kind.ROUTE, f"Changed the route from {old} to {new}.", reason, user)
