"""Change a launched study. Answers already given are kept, and each change is recorded with its reason."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from studies import recruiting
from studies.errors import Refusal
from studies.lifecycle.deviations import checked_reason, record
from studies.lifecycle.recruit import sync
from studies.models import Amendment, Recruitment, Study, Tally
from studies.participation import dealing, texts
from studies.participation.progress import refresh_tally
from studies.phrases import counted, listed
from studies.recruiting import decisions
from studies.recruiting.locks import study_lock

Kind = Amendment.Kind
TEXTS = ["consent", "instructions", "question", "debrief", "contact", *Study.SECTIONS["ethics"]]


class Unconfirmed(Refusal):
    """Nothing was changed. The same amendment, with `confirmed` set to this cost, goes ahead."""

    def __init__(self, seats: int, cost: Decimal, currency: str) -> None:
        super().__init__(
            f"This needs {counted(seats, 'more sitting')}, at {cost:,.2f} {currency} with fees. "
            "The budget rises by the same amount."
        )
        self.cost, self.currency = cost, currency


@contextmanager
def amending(study: Study, reason: str, confirmed: Decimal | None = None) -> Iterator[None]:
    """Make a change whole or not at all. Any seats that it adds must have their cost confirmed."""
    checked_reason(reason)
    try:
        with study_lock(study.pk), transaction.atomic():
            study.refresh_from_db(from_queryset=Study.objects.select_for_update(no_key=True))
            if not study.launched:
                raise Refusal("The study has not launched, so its settings can simply be changed.")
            seats = study.seats.count()
            yield
            if added := study.seats.count() - seats:
                _fund(study, added, confirmed)
    finally:
        study.refresh_from_db()
    recount(study)
    sync(study)
    study.refresh_from_db()


def recount(study: Study) -> None:
    Tally.objects.filter(study=study).delete()
    refresh_tally(study)


def _fund(study: Study, seats: int, confirmed: Decimal | None) -> None:
    if study.erasures.filter(everyone=True, begun_at__isnull=False).exists():
        raise Refusal("Its participants' ids are erased, so the study could not keep them from answering twice.")
    # A route that is not confirmed yet has no place cost: its own launch quotes for these seats.
    recruitment = recruiting.current(study)
    if cost := seats * recruitment.place_cost:
        if confirmed != cost and not study.simulated:
            raise Unconfirmed(seats, cost, recruitment.currency)
        decisions.raise_budget(recruitment, (recruitment.budget or 0) + cost)
    Study.objects.filter(pk=study.pk, state=Study.State.CLOSED).move(Study.State.PAUSED, closed_at=None)
    study.recruitments.filter(pk=recruitment.pk).update(settled_at=None, sync_at=None)


def _set(study: Study, name: str, value: object) -> None:
    field: Any = Study._meta.get_field(name)
    try:
        setattr(study, name, field.clean(value, study))
    except ValidationError as error:
        raise Refusal(f"{field.verbose_name.capitalize()}: {' '.join(error.messages)}") from None
    study.save(update_fields=[name])


def correct_texts(study: Study, *, reason: str, user: Any = None, **wording: str) -> None:
    """`wording` has keys from TEXTS. An emptied text becomes the standard one."""
    with amending(study, reason):
        before, versions = study.settings(), study.consent_texts.count()
        for name, text in wording.items():
            _set(study, name, text.replace("\r\n", "\n").strip())
        if study.question != before["question"]:
            # The standard texts quote the question.
            asked = texts.texts_of(study).question
            for name in ("consent", "instructions"):
                if before["question"] not in asked or getattr(study, name) == before[name]:
                    _set(study, name, getattr(study, name).replace(before["question"], asked))
        texts.freeze(study)
        changed = [name for name in TEXTS if getattr(study, name) != before[name]]
        if not changed:
            raise Refusal("That is the wording that the study already has.")
        summary = f"Corrected the {listed([name.replace('_', ' ') for name in changed])}."
        if study.consent_texts.count() > versions:
            summary += f" The consent page became version {texts.consent_of(study, recruiting.current(study)).version}."
        earlier = "\n\n".join(f"The {name.replace('_', ' ')} was: {before[name] or '(empty)'}" for name in changed)
        record(study, Kind.TEXT, summary, reason, user, detail=earlier)


def add_answers(study: Study, *, answers: int, reason: str, confirmed: Decimal | None = None, user: Any = None) -> None:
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
        save()
        return

    def worded(route: Recruitment) -> str:
        return f"{route} ({f'{route.money(route.reward)} a block' if route.reward else 'unpaid'})"

    with amending(study, reason):
        old = worded(recruiting.current(study))
        record(study, Kind.ROUTE, f"Changed the route from {old} to {worded(save())}.", reason, user)
