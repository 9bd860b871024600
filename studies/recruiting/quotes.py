"""What a launch would cost, and whether it may go ahead."""

import hashlib
from dataclasses import dataclass
from decimal import ROUND_DOWN, ROUND_UP, Decimal
from math import ceil

from django.conf import settings

from studies.errors import Refusal
from studies.models import ZERO, Recruitment
from studies.recruiting.budget import committed
from studies.recruiting.market import Market, MarketError
from studies.recruiting.route import Route, is_public, to_cent
from studies.recruiting.routes import route_of
from studies.recruiting.setup import options_of

FAIR_HOURLY = {"GBP": Decimal(9), "USD": Decimal(12)}  # As Prolific recommends.


@dataclass(frozen=True)
class Quote:
    route: str
    participants: int
    minutes: int
    currency: str
    reward: Decimal
    place_cost: Decimal
    budget: Decimal
    notes: tuple[str, ...]
    terms: str
    conditions: tuple[str, ...] = ()

    @property
    def hourly(self) -> Decimal:
        return to_cent(self.reward * 60 / self.minutes, ROUND_DOWN)

    @property
    def pay(self) -> Decimal:
        return self.reward * self.participants

    @property
    def total(self) -> Decimal:
        return self.place_cost * self.participants

    @property
    def fees(self) -> Decimal:
        return self.total - self.pay

    @property
    def free(self) -> bool:
        return not self.total and not self.budget

    @property
    def token(self) -> str:
        """Names these figures and settings, so that a confirmation cannot carry over to others."""
        return hashlib.sha256(repr((self.rows(), self.terms)).encode()).hexdigest()[:32]

    def rows(self) -> list[tuple[str, str]]:
        amounts = {
            "Reward each": self.reward,
            "Hourly pay": self.hourly,
            "Rewards in all": self.pay,
            "Fees": self.fees,
            "Total": self.total,
            "Budget, with replacements and bonuses": self.budget,
        }
        rows = [
            ("Route", self.route),
            ("Participants", f"{self.participants:,}"),
            ("Minutes each", f"{self.minutes}"),
        ]
        if self.conditions:
            rows.insert(2, ("Conditions, one for each person", ", ".join(self.conditions)))
        if self.free:
            return [*rows, ("Total", "Free")]
        return rows + [(label, f"{amount:,.2f} {self.currency}") for label, amount in amounts.items()]


def terms_of(recruitment: Recruitment) -> str:
    return repr((recruitment.pk, recruitment.endpoint, options_of(recruitment)))


def make_quote(recruitment: Recruitment, participants: int, task_minutes: int, *, timed: bool = False) -> Quote:
    """`task_minutes` is Pairlab's estimate of a sitting, and `timed` whether a pilot has measured it."""
    route, money, study = route_of(recruitment), recruitment.money, recruitment.study
    minutes = recruitment.minutes or task_minutes
    # A low estimate of the time must not let low pay through.
    _check_terms(route, paid_minutes=max(minutes, task_minutes))
    notes = route.notes()
    funds = _funds(route, notes) if isinstance(route, Market) else None
    place_cost = route.place_cost(participants)
    total = place_cost * participants
    # A rehearsal costs nothing, and should not stall because chance gave it many exclusions.
    spare = participants + 20 if study.simulated else ceil(participants / 5)
    budget = total + spare * place_cost if recruitment.budget is None or study.simulated else recruitment.budget
    if budget < total:
        raise Refusal(f"The study costs {money(total)} with fees, which is over its budget of {money(budget)}.")
    if funds is not None:
        if funds < total:
            raise Refusal(f"The study costs {money(total)}, and the {route.site} account has {money(funds)}.")
        notes.append(f"The account has {money(funds)} available.")
    notes += _on_fair_pay(recruitment, minutes, minutes if timed else task_minutes) + _on_earlier_routes(route)
    conditions = [condition.name for condition in study.all_conditions]
    return Quote(
        route=str(recruitment), participants=participants, minutes=minutes, currency=recruitment.currency,
        reward=recruitment.reward, place_cost=place_cost, budget=budget, notes=tuple(notes),
        terms=terms_of(recruitment), conditions=tuple(conditions) if len(conditions) > 1 else (),
    )  # fmt: skip


def _check_terms(route: Route, paid_minutes: int) -> None:
    recruitment, money = route.recruitment, route.recruitment.money
    if route.needs_public_address and not recruitment.study.simulated and not is_public(settings.PAIRLAB_PUBLIC_URL):
        raise Refusal(
            f"People from {route.site} need a public HTTPS address to reach this site, and it has none. "
            "Start Pairlab again with --public-url, or set PAIRLAB_PUBLIC_URL on a server."
        )
    if faults := route.faults():
        raise Refusal(" ".join(f"Recruiting, {name}: {fault}" for name, fault in faults.items()))
    minimum = route.minimum_hourly.get(recruitment.currency, ZERO)
    if recruitment.reward * 60 < minimum * paid_minutes:
        raise Refusal(
            f"{money(recruitment.reward)} for {paid_minutes} minutes is below {route.site}'s minimum of "
            f"{money(minimum)} an hour. Pay at least {money(to_cent(minimum * paid_minutes / 60, ROUND_UP))}."
        )


def _funds(market: Market, notes: list[str]) -> Decimal:
    try:
        funds, currency = market.balance()
    except MarketError as error:
        raise Refusal(" ".join([str(error), *notes])) from None
    if currency != (wanted := market.recruitment.currency):
        raise Refusal(f"The {market.site} account pays in {currency}, but the reward is in {wanted}.")
    return funds


def _on_fair_pay(recruitment: Recruitment, advertised_minutes: int, likely_minutes: int) -> list[str]:
    fair = FAIR_HOURLY.get(recruitment.currency, ZERO)
    too_little = f"less than the usual recommendation of {recruitment.money(fair)} an hour"
    if 0 < recruitment.reward * 60 < fair * advertised_minutes:
        return [f"This pays {too_little}."]
    if 0 < recruitment.reward * 60 < fair * likely_minutes:
        return [f"If it takes the {likely_minutes} minutes that Pairlab estimates, this pays {too_little}."]
    return []


def _on_earlier_routes(route: Route) -> list[str]:
    notes = []
    for earlier in route.recruitment.study.recruitments.filter(retired=True).order_by("pk"):
        if route_of(earlier).kind_of_id != route.kind_of_id and earlier.sittings.exists():
            notes.append(
                f"{earlier} knew people by other ids, so Pairlab cannot stop them from taking part again here. "
                "Recruit from another pool of people."
            )
        if earlier.reward:
            notes.append(f"{earlier} has already committed {earlier.money(committed(earlier))}, on top of this.")
    return notes
