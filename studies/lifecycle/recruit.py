"""Keep a launched study and its marketplace in step: post, collect, reconcile, top up, pay and close."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from studies.errors import Refusal
from studies.lifecycle.failures import pause_if_failing
from studies.models import ZERO, Action, Payment, Place, Recruitment, Sitting, Study
from studies.participation import dealing, seats, standing, texts
from studies.recruiting import batches, ledger, payments, route_of
from studies.recruiting.batches import Aim
from studies.recruiting.locks import study_lock
from studies.recruiting.market import Lost, Market, Unavailable

logger = logging.getLogger(__name__)
SLOW_POLL = timedelta(minutes=1)
LOST_IN_AN_OUTAGE = 3
LATE_FINISHERS = timedelta(days=30)


class Sync:
    """One pass over a recruitment. A step that fails is noted, and holds up no other."""

    def __init__(self, recruitment: Recruitment) -> None:
        self.recruitment, self.study = recruitment, recruitment.study
        self.route = route_of(recruitment)
        self.errors: list[str] = []
        self.lost = 0

    @contextmanager
    def step(self) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            self.lost += isinstance(refusal, Lost)
            if isinstance(refusal, Unavailable) or self.lost >= LOST_IN_AN_OUTAGE:
                raise  # The next call would only wait and fail too.
            self.errors.append(str(refusal))

    def open_seats(self) -> int:
        if count := seats.open_count(self.study):
            return count
        dealing.deal_makeup(self.study)
        return seats.open_count(self.study)

    def aim(self) -> Aim:
        self.study.refresh_from_db(fields=["state"])
        if self.recruitment.retired or self.study.state == Study.State.CLOSED:
            return Aim.STOP
        return Aim.RECRUIT if self.study.state == Study.State.COLLECTING and self.open_seats() else Aim.WAIT

    def tend(self, market: Market, which: Q) -> None:
        aim, reward = self.aim(), self.recruitment.reward
        for batch in self.recruitment.batches.filter(which).distinct().order_by("pk"):
            with self.step():
                batches.tend(market, batch, aim)
        if self.recruitment.reward != reward:
            texts.freeze(self.study)  # The consent page states the reward.

    @transaction.atomic
    def reconcile(self, collected: bool = False) -> None:
        for sitting, confirmed in ledger.reconcile(self.route, collected).items():
            if not confirmed:
                standing.disown(sitting)
            elif sitting.state != Sitting.State.WON or sitting.flags:
                standing.confirm(sitting)

    def pay(self, market: Market) -> None:
        started, due = timezone.now(), list(payments.due(self.recruitment))
        try:
            for payment in due:
                with self.step():
                    payments.pay(market, payment)
        finally:
            if sent := [one.amount for one in due if one.sent_at and one.sent_at >= started]:
                total = self.recruitment.money(sum(sent, ZERO))
                Action.log("payment", self.study, f"Sent {len(sent)} to {market.site}, {total} in all")
        if decided := [one.place.batch_id for one in due if one.place and one.kind == Payment.Kind.REWARD]:
            self.tend(market, Q(pk__in=set(decided)))
            self.reconcile()

    def trade(self, market: Market) -> None:
        if not self.recruitment.batches.filter(ended=False).exists():
            batches.follow_late_changes(market)
        self.tend(market, Q(ended=False) | Q(places__status=Place.Status.SUBMITTED))
        self.reconcile(collected=not self.lost)
        if self.aim() is Aim.RECRUIT:
            pause_if_failing(self.study)
            if self.study.state == Study.State.PAUSED:
                self.tend(market, Q(ended=False))
        if self.aim() is Aim.RECRUIT:
            market.keep_out()
            sizes = dict(self.recruitment.batches.values_list("pk", "size"))
            with self.step():
                batches.top_up(market, self.open_seats())
            planned = self.recruitment.batches.values_list("pk", "size")
            self.tend(market, Q(pk__in=[pk for pk, size in planned if sizes.get(pk) != size]))
        self.pay(market)

    def run(self) -> None:
        recruitment, market = self.recruitment, self.route if isinstance(self.route, Market) else None
        try:
            if market:
                self.trade(market)
            elif not recruitment.retired:
                pause_if_failing(self.study)
            if self.close_if_done() and market:
                self.tend(market, Q(ended=False))
        except Refusal as refusal:
            self.errors.append(str(refusal))
        self.reconcile(collected=not self.errors)

        over = recruitment.retired or self.study.state == Study.State.CLOSED
        waiting = market and (
            recruitment.batches.filter(Q(ended=False) | Q(places__status=Place.Status.SUBMITTED)).exists()
            or recruitment.payments.filter(state__in=payments.UNSETTLED).exists()
        )
        now = timezone.now()
        Recruitment.objects.filter(pk=recruitment.pk, retired=recruitment.retired).update(
            error="\n".join(dict.fromkeys(self.errors)),
            sync_at=now + SLOW_POLL if over else now + SLOW_POLL / 2 if self.errors else None,
            settled_at=now if over and not waiting and not self.errors else None,
        )

    def close_if_done(self) -> bool:
        """Close a full study, once nobody holds one of its places and what is due has been paid."""
        recruitment = self.recruitment
        if self.aim() is not Aim.WAIT or self.study.state != Study.State.COLLECTING:
            return False
        if isinstance(self.route, Market) and (
            recruitment.batches.filter(Q(recruiting=True) | Q(working__gt=0)).exists()
            or payments.due(recruitment).filter(kind=Payment.Kind.REWARD).exists()
        ):
            return False
        with transaction.atomic():
            # Read again under the lock: a withdrawal may have opened a seat, or the researcher paused it.
            self.study.refresh_from_db(from_queryset=Study.objects.select_for_update(no_key=True))
            if self.study.state != Study.State.COLLECTING or seats.open_count(self.study):
                return False
            Action.log("close", self.study, "Every seat is filled.")
            return self.study.move(Study.State.CLOSED, closed_at=timezone.now(), unfilled_at_close=0)


def sync(study: Study) -> None:
    """Safe to run twice, and at once. A marketplace's trouble goes to the recruitment's `error`."""
    with study_lock(study.pk):
        for recruitment in study.recruitments.exclude(confirmed_at=None).order_by("pk"):
            Sync(recruitment).run()


def sweep() -> None:
    """Sync every recruitment that has something left to do, unless another worker is at it."""
    now = timezone.now()
    unpaid = Payment.objects.filter(recruitment=OuterRef("pk"), state__in=payments.UNSETTLED)
    late = Sitting.objects.filter(recruitment=OuterRef("pk"), finished_at__gt=OuterRef("settled_at") - SLOW_POLL)
    may_have_finishers = Q(settled_at__gt=now - LATE_FINISHERS) | Q(study__closed_at=None)
    reopened = (Exists(unpaid) & ~Q(endpoint="")) | (may_have_finishers & Exists(late.filter(payment=None)))
    due = Recruitment.objects.filter(Q(settled_at=None) | reopened, Q(sync_at=None) | Q(sync_at__lte=now))
    for pk, study_id in due.exclude(confirmed_at=None).values_list("pk", "study_id"):
        try:
            with study_lock(study_id, wait=False) as held:
                if held:
                    Sync(Recruitment.objects.get(pk=pk)).run()
        except Exception:
            logger.exception("Could not sync study %s", study_id)
            Recruitment.objects.filter(pk=pk).update(
                error="The last sync failed unexpectedly. The site's log has the details.",
                sync_at=now + SLOW_POLL,
            )
