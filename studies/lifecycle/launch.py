"""Start, pause and stop a study's collecting. Only a confirmed launch lets it spend."""

from dataclasses import replace
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from studies import recruiting
from studies.errors import Refusal
from studies.lifecycle import pilot, register
from studies.lifecycle.addresses import prove_reachable, require_posted_address
from studies.lifecycle.primary import primary_contrast
from studies.lifecycle.recruit import sync
from studies.models import Action, Pair, Study
from studies.participation import seats, texts
from studies.recruiting import Quote, batches
from studies.recruiting.budget import committed
from studies.recruiting.locks import study_lock
from studies.recruiting.market import Market
from studies.recruiting.quotes import make_quote, terms_of
from studies.scoring import control as scoring
from studies.scoring import crops

State = Study.State
UNSTATED = (
    "The dataset does not say whether its values were measured or self-reported, so the report's Methods cannot. "
    "State it on the dataset's page, or as measurement in the study file."
)


def awaits_launch(study: Study) -> bool:
    """Whether the study is ready, or has moved to a route that is not confirmed yet."""
    return study.state == State.READY or (study.state == State.PAUSED and not recruiting.current(study).confirmed_at)


def quote(study: Study) -> Quote:
    """What launching would cost, and what to know first. It refuses a study that may not launch."""
    study.refresh_from_db()
    if not awaits_launch(study):
        raise Refusal(
            "Build the study's pairs first." if study.state == State.DRAFT else "The study is already launched."
        )
    if not study.simulated and not study.dataset.basis.strip():
        raise Refusal("State the dataset's consent or licence basis before showing its photos to anyone.")
    require_showable(study)
    pilot.check_order(study)
    if not study.launched and not study.pilot_blocks:
        primary_contrast(study)
    if not (places := seats.open_count(study)):
        raise Refusal("Every seat is filled, so there is nobody left to recruit. Close the study.")
    piloted = study.pilots.filter(sittings__finished_at__isnull=False).exists()
    offer = make_quote(recruiting.current(study), places, texts.task_minutes(study), timed=piloted)
    return offer if study.simulated else replace(offer, notes=(*_cautions(study, offer), *offer.notes))


def require_showable(study: Study) -> None:
    """An upgrade can find that someone in pairs already built is under 18."""
    barred = Q(photo_a__pairable=False) | Q(photo_b__pairable=False)
    if pair := study.pairs.exclude(kind=Pair.Kind.RETIRED).filter(barred).first():
        photo = pair.photo_b if pair.photo_a.pairable else pair.photo_a
        remedy = f"Retire it with `pairlab amend {study.pk} retire`" if study.launched else "Build the pairs again"
        raise Refusal(f"The study's pairs hold “{photo}”, which may not be shown to participants. {remedy}.")


def _cautions(study: Study, offer: Quote) -> list[str]:
    cautions = [] if study.pilot_blocks else scoring.obstacles(study)
    # After the first launch the models are frozen, and people's answers are worth finishing without them.
    if cautions and not offer.free and not study.launched:
        raise Refusal(
            f"Nothing is spent while a model cannot take part. {' '.join(cautions)} "
            "Mend it and score again, or take it out of the study."
        )
    if not study.dataset.measurement and not study.dataset.drawn:
        cautions.append(UNSTATED)
    registration = None if study.launched else study.registrations.last()
    if registration and register.departures(study, registration):
        cautions.append("The study has changed since its preregistration. Register it again before you launch.")
    return cautions


def launch(study: Study, confirmed: str = "", user: Any = None) -> None:
    """`confirmed` is the token of the quote that the researcher accepted. A free study needs none."""
    offer = quote(study)
    if confirmed != offer.token and not (offer.free or study.simulated):
        raise Refusal("These costs have not been confirmed, or have changed since. Nothing was launched.")
    crops.require_all(study)
    prove_reachable(study)
    now = timezone.now()
    with transaction.atomic():
        if not study.move(State.COLLECTING, launched_at=study.launched_at or now):
            raise Refusal("The study is already launched.")
        recruitment = recruiting.current(study)
        if terms_of(recruitment) != offer.terms:
            raise Refusal("The recruiting settings changed during the launch. Nothing was launched.")
        recruitment.confirmed_at, recruitment.minutes = now, offer.minutes
        recruitment.budget, recruitment.place_cost = offer.budget, offer.place_cost
        recruitment.posted_url = "" if study.simulated else settings.PAIRLAB_PUBLIC_URL
        recruitment.save()
        study.recruitments.update(paused_because="")
        pilot.bar_pilots(study, recruitment)
        texts.freeze(study)
        Action.log("launch", study, "; ".join(f"{label}: {text}" for label, text in offer.rows()), user)
    _sync(study)


def _sync(study: Study) -> None:
    sync(study)
    study.refresh_from_db()


def _halt(study: Study, to: State, act: str, user: Any, **changes: object) -> None:
    """A study that is halted already only tries its marketplace again."""
    with transaction.atomic():
        if Study.objects.filter(pk=study.pk, closed_at=None).move(to, **changes):
            Action.log(act, study, user=user)
        study.recruitments.update(paused_because="")  # It is the researcher's pause now.
    study.refresh_from_db()
    if study.state != to:
        raise Refusal(f"The study is {study.state}, so it cannot be {to}.")
    halt_postings(study)


def halt_postings(study: Study) -> None:
    """Halt a paused or closed study's postings, and refuse unless they read back as halted."""
    _sync(study)
    if trouble := study.recruitments.filter(batches__recruiting=True).first():
        raise Refusal(
            f"The study is {study.state} here, but {trouble} may still be recruiting. "
            f"{trouble.error} Pairlab keeps trying."
        )


def pause(study: Study, user: Any = None) -> None:
    """Halt recruiting, and read back that it has halted. People at work may finish, and are paid."""
    _halt(study, State.PAUSED, "pause", user)


def close(study: Study, user: Any = None) -> None:
    """As `pause`, for good."""
    _halt(study, State.CLOSED, "close", user, closed_at=timezone.now(), unfilled_at_close=seats.open_count(study))


def _check_resumable(study: Study) -> None:
    if study.state != State.PAUSED:
        raise Refusal(f"The study is {study.state}, so it cannot be resumed.")
    if awaits_launch(study):
        raise Refusal("The study has a new route. Launch it there, to confirm what it costs.")
    recruitment = recruiting.current(study)
    if recruitment.endpoint and (total := committed(recruitment)) > (recruitment.budget or 0):
        raise Refusal(f"Its places commit {recruitment.money(total)}, which is over the budget. Raise that first.")
    require_showable(study)
    require_posted_address(study)


def resume(study: Study, user: Any = None, *, only_if_because: str = "") -> None:
    """Pairlab lifts a pause of its own by naming its reason.

    The researcher's resume also lifts a pause made on the marketplace, and starts the count of failures anew.
    """
    study.refresh_from_db()
    _check_resumable(study)
    prove_reachable(study)
    with study_lock(study.pk), transaction.atomic():
        study.refresh_from_db(from_queryset=Study.objects.select_for_update(no_key=True))
        _check_resumable(study)
        if not only_if_because:
            study.recruitments.update(paused_because="", resumed_at=timezone.now())
            batches.lift_pauses(study)
        elif not study.recruitments.filter(paused_because=only_if_because).update(paused_because=""):
            raise Refusal("Someone has paused it meanwhile.")
        study.move(State.COLLECTING)
        Action.log("resume", study, user=user)
    _sync(study)


def add_places(study: Study, count: int, user: Any = None) -> None:
    """Post more places than there are open seats, within the budget, so that the last seats fill sooner."""
    sync(study)  # It may just have been stopped or paused on the marketplace's own site.
    with study_lock(study.pk):
        study.refresh_from_db()
        market = recruiting.route_of(recruiting.current(study))
        if not isinstance(market, Market) or study.state != State.COLLECTING or count < 1:
            raise Refusal("One or more places can be added to a study that is collecting on Prolific or MTurk.")
        with transaction.atomic():
            batches.add_places(market, count)
            Action.log("launch", study, f"Added {count} places", user)
        batches.reopen(market)
    _sync(study)
