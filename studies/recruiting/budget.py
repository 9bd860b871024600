"""What a study has committed, and the checks that keep it within its budget."""

from dataclasses import dataclass, fields
from datetime import timedelta
from decimal import Decimal

from django.db.models import F, Q, QuerySet, Sum
from django.utils import timezone
from django.utils.translation import gettext as _

from studies.errors import Refusal
from studies.models import ZERO, Payment, Recruitment, Sitting, Study
from studies.recruiting.links import Invitations
from studies.recruiting.market import Market
from studies.recruiting.route import allowed_minutes, to_cent
from studies.recruiting.routes import launched_routes, route_of

State = Payment.State
COSTING = (State.OWED, State.UNKNOWN, State.SENT, State.CONFIRMED)
UNDECIDED = (State.HELD, State.STRANDED)
COST = F("amount") + F("fee")


@dataclass(frozen=True)
class Spending:
    """Amounts include fees. `committed` also counts places that are reserved but not yet earned."""

    currency: str
    budget: Decimal
    committed: Decimal
    owed: Decimal
    unknown: Decimal
    sent: Decimal
    confirmed: Decimal
    held: Decimal
    stranded: Decimal

    @property
    def undecided(self) -> Decimal:
        return self.held + self.stranded

    def __add__(self, other: "Spending") -> "Spending":
        amounts = [field.name for field in fields(self) if field.name != "currency"]
        return Spending(self.currency, **{name: getattr(self, name) + getattr(other, name) for name in amounts})


def _total(payments: QuerySet[Payment]) -> Decimal:
    return to_cent(payments.aggregate(total=Sum(COST, default=ZERO))["total"])


def committed(recruitment: Recruitment) -> Decimal:
    payments = recruitment.payments.filter(state__in=COSTING)
    if isinstance(route_of(recruitment), Market):
        places = recruitment.batches.aggregate(places=Sum("size", default=0))["places"]
        return places * recruitment.place_cost + _total(payments.exclude(kind=Payment.Kind.REWARD))
    if not recruitment.place_cost:
        return _total(payments)
    # On a link, consent reserves a place for the time allowed, and a minute for a finish in flight.
    allowed = timedelta(minutes=allowed_minutes(recruitment))
    holding = Q(state=Sitting.State.STARTED, consented_at__gt=timezone.now() - allowed - timedelta(minutes=1))
    unrecorded = Q(finished_at__isnull=False, payment=None)
    # SQLite would call Python to add up the times of every sitting, where only these few matter.
    times = recruitment.sittings.filter(holding | unrecorded).values_list("consented_at", "finished_at")
    places = sum(not finished or finished <= consented + allowed for consented, finished in times)
    return places * recruitment.place_cost + _total(payments)


def lock(recruitment: Recruitment) -> Recruitment:
    """The stored row. Whoever else would commit its money waits until the caller's transaction ends."""
    return Recruitment.objects.select_for_update(no_key=True).get(pk=recruitment.pk)


def room(recruitment: Recruitment) -> Decimal:
    """What is left to commit. It stays so until the caller's transaction ends."""
    locked = lock(recruitment)
    return (locked.budget or ZERO) - committed(locked) if locked.confirmed_at else ZERO


def reserve(recruitment: Recruitment, cost: Decimal) -> None:
    if cost > (left := room(recruitment)):
        raise Refusal(
            f"That costs {recruitment.money(cost)} with fees, and the budget has {recruitment.money(left)} "
            "left. Raise the budget first."
        )


def admit(recruitment: Recruitment) -> None:
    """Refuse a new sitting that could not be paid. Call it in the transaction that creates the sitting."""
    route = route_of(recruitment)
    if recruitment.retired and not isinstance(route, Market | Invitations):
        raise Refusal(_("This link is no longer in use. Please open the study again from where you found it."))
    if not recruitment.reward or (recruitment.confirmed_at and isinstance(route, Market)):
        return
    if not recruitment.confirmed_at or room(recruitment) < recruitment.place_cost:
        raise Refusal(_("All of this study's paid places are taken for now. Please try again later."))


def spending_of(recruitment: Recruitment) -> Spending:
    sums = {state.value: Sum(COST, filter=Q(state=state), default=ZERO) for state in (*COSTING, *UNDECIDED)}
    by_state = {state: to_cent(total) for state, total in recruitment.payments.aggregate(**sums).items()}
    return Spending(recruitment.currency, recruitment.budget or ZERO, committed(recruitment), **by_state)


def spending(study: Study) -> dict[str, Spending]:
    """The totals of all the routes that the study has launched on, in each currency."""
    totals: dict[str, Spending] = {}
    for route in map(spending_of, launched_routes(study)):
        totals[route.currency] = totals[route.currency] + route if route.currency in totals else route
    return totals
