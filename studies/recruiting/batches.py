"""Bring a marketplace's postings in line with what the study wants, and read back what it has."""

from contextlib import suppress
from enum import Enum
from math import inf

from django.db import transaction
from django.db.models import F

from studies.errors import Refusal
from studies.models import ERASED, Action, Batch, Place, Study
from studies.recruiting.budget import reserve, room
from studies.recruiting.market import Declined, Market, Posting, Submission
from studies.recruiting.prices import follow_cost


class Aim(Enum):
    RECRUIT = "recruit"
    WAIT = "wait"
    STOP = "stop"


def plan(market: Market, places: int, grow: bool) -> None:
    """Record places for `tend` to post. With `grow`, fill a batch that has room before starting another."""
    recruitment, limit = market.recruitment, market.batch_limit or inf
    with transaction.atomic():
        reserve(recruitment, places * recruitment.place_cost)
        for batch in recruitment.batches.filter(ended=False) if grow else ():
            added = int(min(places, limit - batch.size))
            recruitment.batches.filter(pk=batch.pk).update(size=F("size") + added)
            places -= added
        while places > 0:
            places -= recruitment.batches.create(size=min(places, limit)).size


def top_up(market: Market, open_seats: int) -> None:
    """Plan a place for each open seat that has none, as far as the budget goes.

    Someone who has finished but not handed in still counts as a live place, so stale counts only delay a
    replacement. They never cause one too many.
    """
    recruitment = market.recruitment
    batches = list(recruitment.batches.filter(ended=False))
    live = sum(batch.size - batch.taken for batch in batches)
    wanted = open_seats - live
    if market.most_live and market.batch_limit and open_seats > market.most_live:
        wanted = (market.most_live - live) // market.batch_limit * market.batch_limit
    if wanted <= 0:
        return
    with transaction.atomic():
        affordable = max(0, min(wanted, int(room(recruitment) // recruitment.place_cost)))
        if affordable:
            plan(market, affordable, grow=market.batch_limit is None)
    if affordable < wanted:
        raise Refusal(
            f"The whole budget is committed, with no paid place for {open_seats - live - affordable} of the study's "
            "seats. Raise the budget, or close the study short."
        )


def _may_recruit(batch: Batch) -> None:
    """Assume the worst before a call that can open places, in case its reply is lost."""
    batch.attempted = batch.recruiting = True
    batch.save(update_fields=["attempted", "recruiting"])


def _post(market: Market, batch: Batch, aim: Aim) -> None:
    if batch.attempted:
        batch.remote_id = market.find(batch)
    if not batch.remote_id and aim is Aim.RECRUIT:
        _may_recruit(batch)
        batch.remote_id = market.create(batch)
    if not batch.remote_id:
        batch.recruiting, batch.ended = False, aim is Aim.STOP
        batch.size = 0 if batch.ended else batch.size
    batch.save(update_fields=["remote_id", "size", "recruiting", "ended"])


def _recruit(market: Market, batch: Batch, posting: Posting) -> Posting:
    """Grow and start a posting, unless someone has paused or stopped it on the marketplace's own site."""
    acted = False
    if posting.size < batch.size and not batch.halted_there:
        _may_recruit(batch)
        market.grow(batch, posting)
        acted = True
    if posting.state in ("draft", "paused") and not batch.halted_there:
        _may_recruit(batch)
        market.start(batch, posting)
        acted = True
    posting = market.inspect(batch) if acted else posting
    # One that is over may just have been paused by the marketplace itself, and has then still to be started.
    batch.started = batch.started or acted or posting.state == "open"
    batch.recruiting = posting.state == "open"
    batch.save(update_fields=["started", "recruiting"])
    return posting


def _halt(market: Market, batch: Batch, posting: Posting, *, for_good: bool) -> Posting:
    # One that is found paused stays marked as started, which shows that the pause is not Pairlab's.
    batch.started = batch.started and posting.state == "paused"
    batch.recruiting = posting.state == "open"
    batch.paused_there = batch.paused_there and not batch.recruiting
    batch.save(update_fields=["started", "recruiting", "paused_there"])
    if posting.state == "open" or (for_good and posting.state == "paused"):
        market.halt(batch, posting, for_good=for_good)
        posting = market.inspect(batch)
        batch.recruiting = posting.state == "open"
        batch.save(update_fields=["recruiting"])
    return posting


def reopen(market: Market) -> None:
    """Send new places to postings that were stopped on the marketplace, which nothing else may start again."""
    for batch in market.recruitment.batches.filter(ended=False, stopped_there=True):
        if (posting := market.inspect(batch)).size < batch.size:
            _may_recruit(batch)
            market.grow(batch, posting)


def _unlisted(market: Market, place: Place) -> Submission:
    """Ask after a held place that has dropped off the list, so that the study does not wait for it for ever."""
    try:
        status = market.status(place)
    except Declined:
        status = Place.Status.RETURNED
    return Submission(place.remote_id, place.worker_id, status)


def collect(market: Market, batch: Batch, size: int) -> bool:
    """Take in a batch's submissions. Returns whether a place has come free after all `size` were taken."""
    known = {place.remote_id: place for place in batch.places.all()}
    listed = {one.remote_id: one for one in market.submissions(batch)}
    for key, place in known.items():
        if place.status == Place.Status.ACTIVE and key not in listed:
            listed[key] = _unlisted(market, place)
    # The marketplace still lists people whose ids were erased here.
    listed = {key: one for key, one in listed.items() if key not in known or ERASED not in known[key].worker_id}
    changed = [
        one
        for key, one in listed.items()
        if key not in known or (known[key].status, known[key].worker_id) != (one.status, one.worker_id)
    ]
    places = (
        Place(batch=batch, remote_id=one.remote_id, worker_id=one.worker_id, status=one.status, receipt=one.receipt)
        for one in changed
    )
    with transaction.atomic():
        Place.objects.bulk_create(
            places, update_conflicts=True, unique_fields=["remote_id", "batch"],
            update_fields=["worker_id", "status", "receipt"],
        )  # fmt: skip
        batch.taken = batch.places.filter(status__in=market.using_up).count()
        freed = sum(one.was_handed_in and one.status not in market.using_up for one in changed)
        came_free = bool(freed) and batch.taken + freed >= size
        if came_free:  # Prolific then pauses the study by itself, and waits to be asked again.
            batch.started = False
            batch.save(update_fields=["started"])
    return came_free


def _used_up(market: Market, batch: Batch) -> bool:
    """A full HIT stays full, whereas a study on Prolific reopens for a rejection or a new place."""
    return market.batch_limit is not None and batch.taken >= batch.size


def tend(market: Market, batch: Batch, aim: Aim) -> None:
    """Post, start or halt one batch, then take in its submissions."""
    if not batch.remote_id:
        _post(market, batch, aim)
        if not batch.remote_id:
            return
    if _used_up(market, batch):
        collect(market, batch, batch.size)
        return
    posting = market.inspect(batch)
    if follow_cost(market.recruitment, batch, posting) and aim is Aim.RECRUIT:
        aim = Aim.WAIT
    if aim is not Aim.RECRUIT:
        posting = _halt(market, batch, posting, for_good=aim is Aim.STOP)
    came_free = not posting.untouched and collect(market, batch, posting.size)
    # Nothing but a person ends a posting that has places left.
    short = batch.taken < posting.size and not came_free
    batch.stopped_there = posting.state == "over" and (short or batch.stopped_there)
    paused_by_another = posting.state == "paused" and batch.started
    batch.paused_there = posting.state != "open" and (paused_by_another or batch.paused_there)
    if aim is Aim.RECRUIT:
        posting = _recruit(market, batch, posting)
    batch.working = posting.unlisted + batch.places.filter(status=Place.Status.ACTIVE).count()
    # Places that were never sent to a stopped posting lapse, so that adding some there adds only those.
    batch.size = posting.size if batch.stopped_there else max(batch.size, posting.size)
    batch.ended = _used_up(market, batch) or (aim is Aim.STOP and not batch.recruiting and not batch.working)
    if batch.ended:
        batch.size, batch.recruiting = batch.taken, False
    batch.save(update_fields=["taken", "working", "size", "ended", "recruiting", "stopped_there", "paused_there"])
    if aim is not Aim.RECRUIT and batch.recruiting:
        raise Declined(f"{market.site} is still recruiting for {batch}. Stop it on the {market.site} site.")
    if aim is Aim.RECRUIT and batch.halted_there and not batch.ended:
        raise Declined(_why_halted(market, batch))


def _why_halted(market: Market, batch: Batch) -> str:
    if batch.stopped_there:
        return f"The {batch} was stopped on {market.site}. Add a place here to reopen it, or close the study."
    return (
        f"The {batch} is not recruiting: it was halted on {market.site}, or ran out of time. "
        "Start it there, or pause and resume the study here."
    )


def lift_pauses(study: Study) -> None:
    """The researcher asks for recruiting, so a pause made on the marketplace's own site no longer stands."""
    Batch.objects.filter(recruitment__study=study, ended=False).update(paused_there=False, started=False)


def add_places(market: Market, count: int) -> None:
    if paused := market.recruitment.batches.filter(ended=False, paused_there=True, stopped_there=False).first():
        raise Refusal(f"No place was added. {_why_halted(market, paused)}")
    plan(market, count, grow=True)


def follow_late_changes(market: Market) -> None:
    """After a posting has ended, its reward can still be raised, a rejection reversed, or the posting reopened."""
    recruitment = market.recruitment
    if market.changes_late and (batch := recruitment.batches.exclude(remote_id="").order_by("pk").last()):
        with suppress(Refusal):  # Its account may be gone by now, which must not leave a settled study in error.
            posting = market.inspect(batch)
            follow_cost(recruitment, batch, posting)
            collect(market, batch, batch.size)
            batch.size, batch.ended = batch.taken, posting.state != "open"
            batch.save(update_fields=["size", "taken", "ended"])
            if not batch.ended:
                Action.log("payment", recruitment.study, f"The {batch} had ended, and was reopened on {market.site}.")
