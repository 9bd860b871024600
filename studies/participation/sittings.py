"""A sitting from consent to its end."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone
from django.utils.crypto import salted_hmac

from studies.models import Sitting, Study
from studies.models.sql import run_sql
from studies.participation import quality, seats, texts
from studies.participation.errors import TaskRefusal
from studies.participation.tokens import Entry, Ticket

State = Sitting.State
FLOOD_WINDOW = timedelta(hours=1)
DEVICES = ("phone", "tablet", "desktop")
MAX_REPLY_LENGTH = 500


def history(study: Study, worker_id: str) -> list[Sitting]:
    """A person's sittings in the study, oldest first."""
    known = "SELECT id FROM studies_participant WHERE study_id = %s AND worker_id = %s"
    return [
        sitting
        for (participant_id,) in run_sql(known, [study.pk, worker_id])
        for sitting in Sitting.objects.filter(participant_id=participant_id).select_related("seat").order_by("pk")
    ]


def may_take_another(study: Study, earlier: list[Sitting]) -> bool:
    in_good_standing = all(each.state in (State.WON, State.SURPLUS) and not each.seat.makeup_round for each in earlier)
    return in_good_standing and len(earlier) < study.blocks_per_person


def check_limit(study: Study, earlier: list[Sitting]) -> None:
    if not may_take_another(study, earlier):
        raise TaskRefusal("You have already taken part in this study as often as it allows. Thank you.")


def lock_participant(study: Study, worker_id: str) -> int:
    """Record the person if they are new, and make their other requests wait for this transaction."""
    upsert = """INSERT INTO studies_participant (study_id, worker_id) VALUES (%s, %s)
                ON CONFLICT (study_id, worker_id) DO UPDATE SET worker_id = excluded.worker_id RETURNING id"""
    return run_sql(upsert, [study.pk, worker_id])[0][0]


def start(
    study: Study, participant_id: int, earlier: list[Sitting], entry: Entry, *, address: str, device: object
) -> Sitting:
    """Lease a seat and record the consent. Call it in the transaction that locked the participant."""
    check_limit(study, earlier)
    now = timezone.now()
    address_hash = salted_hmac(study.key, address, algorithm="sha256").hexdigest()[:32]
    recent = "SELECT COUNT(*) FROM studies_sitting WHERE study_id = %s AND address_hash = %s AND consented_at > %s"
    if run_sql(recent, [study.pk, address_hash, now - FLOOD_WINDOW])[0][0] >= study.sittings_per_address:
        raise TaskRefusal("Too many people have started from your network. Please try again in an hour.", 429)
    seat_id = seats.lease(study, [each.seat.block for each in earlier], share=entry.confirmed)
    if seat_id is None:
        raise TaskRefusal("Every place is taken at the moment. One may come free, so please try again later.")
    return Sitting.objects.create(
        study=study,
        participant_id=participant_id,
        seat_id=seat_id,
        recruitment_id=entry.recruitment_id,
        place_id=entry.place_id,
        arrival=entry.arrival,
        address_hash=address_hash,
        consent_version=entry.consent_version,
        consented_at=now,
        active_at=now,
        device=str(device) if device in DEVICES else "",
    )


def ticket_for(seat_id: int, sitting_id: int | None) -> tuple[Ticket, list[int]]:
    """The ticket, and the positions to pass over."""
    trials = run_sql("SELECT position, void FROM studies_trial WHERE seat_id = %s", [seat_id])
    return Ticket(sitting_id, seat_id, len(trials)), [position for position, void in trials if void]


def lock(ticket: Ticket) -> Sitting:
    for sitting in Sitting.objects.select_for_update(no_key=True).filter(pk=ticket.sitting_id or 0):
        return sitting
    raise TaskRefusal("This sitting no longer exists.", 410)


def finish(study: Study, sitting: Sitting) -> None:
    """Settle a locked sitting whose trials are all answered. Doing so again changes nothing."""
    if sitting.state != State.STARTED:
        return
    given = run_sql(
        """SELECT choice, response_ms, away_ms, catch_answer FROM studies_trial trial
           LEFT JOIN studies_answer ON trial.id = trial_id AND sitting_id = %s WHERE seat_id = %s AND NOT void""",
        [sitting.pk, sitting.seat_id],
    )
    if not all(choice for choice, *_ in given):
        raise TaskRefusal("Some of your answers have not arrived. Reload the page to give them.")
    flags, excluded = quality.review(study, [quality.Given(*answer) for answer in given])
    sitting.flags += flags
    sitting.finished_at = sitting.active_at = timezone.now()
    if excluded:
        state = State.EXCLUDED
    else:
        state = State.WON if seats.claim(sitting) else State.SURPLUS
        sitting.address_hash = ""  # Sound work no longer counts towards its network's limit.
    sitting.save(update_fields=["flags", "finished_at", "active_at", "address_hash"])
    sitting.move(state)
    if excluded:
        seats.vacate(sitting)


@transaction.atomic
def describe(ticket: Ticket, replies: object) -> None:
    """Store the participant's replies to the study's own questions about them."""
    sitting = lock(ticket)
    if not isinstance(replies, dict) or sitting.state == State.WITHDRAWN:
        raise TaskRefusal("These replies cannot be stored.", 400)
    for question, choices in texts.questions_about_you(sitting.study).items():
        reply = "".join(filter(str.isprintable, str(replies.get(question, "")))).strip()[:MAX_REPLY_LENGTH]
        if reply and (reply in choices or not choices):
            sitting.about_you[question] = reply
    sitting.save(update_fields=["about_you"])


def withdraw(sitting: Sitting) -> Sitting:
    """Delete what the participant of a locked sitting gave. The sitting stays, as the record of consent and pay."""
    sitting.answers.all().delete()
    sitting.about_you, sitting.device = {}, ""
    sitting.flags = [flag for flag in sitting.flags if flag not in quality.FLAGS]
    sitting.save()
    sitting.move(State.WITHDRAWN)
    seats.vacate(sitting)
    return sitting


def forget_addresses() -> None:
    Sitting.objects.filter(consented_at__lt=timezone.now() - FLOOD_WINDOW).exclude(address_hash="").update(
        address_hash=""
    )
