"""A person's sittings: starting one, declining one, and giving way when one network crowds the others out."""

from datetime import timedelta

from django.db import connection, transaction
from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from studies.models import Answer, Decline, Participant, Recruitment, Sitting, Study
from studies.models.sql import run_sql
from studies.participation import seats, texts, visitors
from studies.participation.answers import GONE
from studies.participation.errors import TaskRefusal
from studies.participation.tokens import Entry, Ticket

State = Sitting.State
FLOOD_WINDOW = timedelta(hours=1)
READING_TIME, PAUSE_IN_WORK = timedelta(minutes=2), timedelta(minutes=1)
DEVICES = ("phone", "tablet", "desktop")
MAX_REPLY_LENGTH = 500
FULL = _("Every place is taken at the moment. One may come free, so please try again later.")


def history(study: Study, worker_id: str) -> list[Sitting]:
    """A person's sittings in the study, oldest first."""
    # Most people are new, and this finds that out far sooner than a queryset could be built.
    known = """SELECT participant_id FROM studies_participant person JOIN studies_sitting ON participant_id = person.id
               WHERE person.study_id = %s AND worker_id = %s LIMIT 1"""
    for (participant_id,) in run_sql(known, [study.pk, worker_id]):
        return list(Sitting.objects.filter(participant_id=participant_id).select_related("seat").order_by("pk"))
    return []


def check_limit(study: Study, earlier: list[Sitting]) -> None:
    in_good_standing = all(each.state in Sitting.SOUND and not each.seat.makeup_round for each in earlier)
    if not in_good_standing or len(earlier) >= study.blocks_per_person:
        raise TaskRefusal(_("You have already taken part in this study as often as it allows. Thank you."), 409, "done")


def lock_participant(study: Study, worker_id: str) -> int:
    """Record the person if they are new, and make their other requests wait for this transaction."""
    upsert = """INSERT INTO studies_participant (study_id, worker_id) VALUES (%s, %s)
                ON CONFLICT (study_id, worker_id) DO UPDATE SET worker_id = excluded.worker_id RETURNING id"""
    return run_sql(upsert, [study.pk, worker_id])[0][0]


def lock(ticket: Ticket) -> Sitting:
    locking = "FOR NO KEY UPDATE" if connection.features.has_select_for_update else ""
    its_row = f"SELECT * FROM studies_sitting WHERE id = %s AND secret = %s {locking}"
    for sitting in Sitting.objects.raw(its_row, [ticket.sitting_id, ticket.secret]):
        return sitting
    raise TaskRefusal(GONE, 410, "gone")


def start(
    study: Study,
    participant_id: int,
    earlier: list[Sitting],
    entry: Entry,
    *,
    network: str,
    device: object,
    signs: list[str],
) -> Sitting:
    """Lease a seat and record the consent. Call it in the transaction that locked the participant."""
    check_limit(study, earlier)
    _take_back_decline(study, entry)
    now = timezone.now()
    recent, at_work = run_sql(
        """SELECT COUNT(*), COUNT(*) FILTER (WHERE state = 'started' AND active_at > %s) FROM studies_sitting
           WHERE study_id = %s AND address_hash = %s AND consented_at > %s""",
        [now - timedelta(minutes=study.lease_minutes), study.pk, network, now - FLOOD_WINDOW],
    )[0]
    if recent >= study.sittings_per_address and not study.simulated:  # A rehearsal comes from one address.
        message = _("Too many people have started from your network. Please try again in an hour.")
        raise TaskRefusal(message, 429, "crowded")
    # Anyone can make up more visitors, so a network gets one lease that keeps others out. A class still gets in.
    vouched_for = entry.confirmed or entry.route == Recruitment.Via.INVITATIONS
    seat = seats.lease(study, [each.seat for each in earlier], share=entry.confirmed, firm=vouched_for or not at_work)
    if seat is None:
        raise TaskRefusal(FULL, 409, "full")
    return Sitting.objects.create(
        study=study,
        participant_id=participant_id,
        seat=seat,
        recruitment_id=entry.recruitment_id,
        place_id=entry.place_id,
        arrival=entry.arrival,
        address_hash=network,
        consent_version=entry.consent_version,
        consented_at=now,
        active_at=now,
        device=str(device) if device in DEVICES else "",
        signs=[] if study.earlier_rules else signs,
        # The check and the questions are put to a person once.
        motion=earlier[-1].motion if earlier else "",
        about_you=earlier[-1].about_you if earlier else {},
    )


def crowding(recruitment: Recruitment, network: str = "") -> QuerySet[Sitting]:
    """The sittings that give up their paid place to a newcomer from this network, stalest first.

    They are of a network that holds several, and nobody is at work on them.
    """
    if recruitment.route == Recruitment.Via.INVITATIONS:
        return Sitting.objects.none()
    now, study = timezone.now(), recruitment.study
    started = recruitment.sittings.filter(state=State.STARTED).exclude(address_hash="")
    crowded = started.values("address_hash").annotate(held=Count("pk")).filter(held__gt=1).values("address_hash")
    judged = Answer.objects.filter(sitting=OuterRef("pk"), served_ms__isnull=False)
    at_work = Exists(judged.filter(received_ms__gt=(now - PAUSE_IN_WORK).timestamp() * 1000))
    # A class must not take places from one another while they read, or look away for a moment.
    classmate_reading = Q(active_at__gt=now - READING_TIME)
    classmate_begun = Exists(judged) & Q(active_at__gt=now - timedelta(minutes=study.lease_minutes))
    judged_a_block = Exists(judged.values("sitting").annotate(pairs=Count("pk")).filter(pairs__gte=study.block_size))
    spared = at_work | judged_a_block | (Q(address_hash=network) & (classmate_reading | classmate_begun))
    return started.filter(~spared, address_hash__in=crowded).order_by("active_at")


def lapse(sitting: Sitting) -> None:
    if sitting.move(State.LAPSED):
        seats.vacate(sitting)


@transaction.atomic
def decline(study: Study, entry: Entry) -> None:
    """Undo a consent sent with this entry, whether it came first or is still on its way, and count the person once."""
    participant_id = lock_participant(study, entry.worker_id)
    theirs = list(Sitting.objects.filter(participant_id=participant_id).select_for_update(no_key=True).order_by("pk"))
    begun = theirs[entry.earlier_sittings :]
    if any(_took_part(sitting) for sitting in begun):
        return  # They took part after all, in another window. Withdrawing is the way out now.
    for sitting in begun:
        lapse(sitting)
        sitting.delete()
    Participant.objects.filter(pk=participant_id, sittings=None).delete()
    first_block = not entry.earlier_sittings
    mark, new = study.declines.get_or_create(
        mark=visitors.scrambled(study, entry.worker_id),
        defaults={"entry_issued": entry.issued_ns, "counted": first_block},
    )
    study.declines.filter(pk=mark.pk, entry_issued__lt=entry.issued_ns).update(entry_issued=entry.issued_ns)
    if new and first_block:
        Study.objects.filter(pk=study.pk).update(declined=F("declined") + 1)


def _took_part(sitting: Sitting) -> bool:
    return sitting.state not in Sitting.UNFINISHED or sitting.shown is not None or sitting.answers.exists()


def _take_back_decline(study: Study, entry: Entry) -> None:
    """Someone who declined and then changed their mind no longer counts as having declined."""
    take = "DELETE FROM studies_decline WHERE study_id = %s AND mark = %s RETURNING entry_issued, counted"
    for entry_issued, counted in run_sql(take, [study.pk, visitors.scrambled(study, entry.worker_id)]):
        if entry.issued_ns <= entry_issued:  # Refusing rolls the deletion back.
            raise TaskRefusal(
                _("You chose not to take part. Reload the page if you change your mind."), 409, "declined"
            )
        if counted:
            Study.objects.filter(pk=study.pk, declined__gt=0).update(declined=F("declined") - 1)


@transaction.atomic
def describe(study: Study, worker_id: str, replies: object) -> None:
    """Store the person's replies to the study's own questions about them, on each of their sittings."""
    person = study.participants.select_for_update(no_key=True).filter(worker_id=worker_id).first()
    if not isinstance(replies, dict) or person is None or person.sittings.filter(state__in=Sitting.EMPTIED).exists():
        raise TaskRefusal(_("These replies cannot be stored."), 400, "invalid")
    kept = {}
    for question, choices in texts.questions_about_you(study).items():
        reply = "".join(filter(str.isprintable, str(replies.get(question, "")))).strip()[:MAX_REPLY_LENGTH]
        if reply and (reply in choices or not choices):
            kept[question] = reply
    if kept:
        person.sittings.exclude(state__in=Sitting.EMPTIED).update(about_you=kept)
    study.participants.filter(pk=person.pk).update(described=True)


def forget_addresses() -> None:
    """Drop what was kept only to limit entries and to count refusals."""
    old = Sitting.objects.filter(consented_at__lt=timezone.now() - FLOOD_WINDOW)
    old.exclude(address_hash="").update(address_hash="")
    Decline.objects.filter(study__state=Study.State.CLOSED).delete()
