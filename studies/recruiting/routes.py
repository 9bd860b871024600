"""What the task page asks of recruiting, whatever the route."""

from collections.abc import Mapping
from dataclasses import replace

from studies.errors import Refusal
from studies.models import Participant, Payment, Recruitment, Sitting, Study
from studies.recruiting import links
from studies.recruiting.mturk import MTurk
from studies.recruiting.prolific import Prolific
from studies.recruiting.route import HandOff, Route, Visitor

ROUTES: dict[str, type[Route]] = {
    Recruitment.Via.LINK: links.OpenLink,
    Recruitment.Via.INVITATIONS: links.Invitations,
    Recruitment.Via.PROLIFIC: Prolific,
    Recruitment.Via.PROLIFIC_LINK: links.ProlificLink,
    Recruitment.Via.CONNECT: links.Connect,
    Recruitment.Via.SONA: links.Sona,
    Recruitment.Via.MTURK: MTurk,
}


def route_of(recruitment: Recruitment) -> Route:
    return ROUTES[recruitment.route](recruitment)


def current(study: Study, query: Mapping[str, str] | None = None) -> Recruitment:
    """The study's route. A visitor's query may name an earlier one, whose place they still hold."""
    routes = list(study.recruitments.order_by("-pk")) or [study.recruitments.create()]
    via = query.get("via") if query else None
    named = (one for one in routes if str(one.pk) == via and one.endpoint and one.confirmed_at)
    return next(named, routes[0])


def identify(recruitment: Recruitment, query: Mapping[str, str]) -> Visitor:
    visitor = route_of(recruitment).identify(query)
    earlier = recruitment.exclude_studies
    if earlier and Participant.objects.filter(study__in=earlier, worker_id=visitor.worker_id).exists():
        raise Refusal(links.TOOK_PART)
    return replace(visitor, recruitment_id=recruitment.pk)


def hand_off(recruitment: Recruitment, sitting: Sitting) -> HandOff:
    return route_of(recruitment).hand_off(sitting)


def reclaim(sitting: Sitting, visitor: Visitor) -> bool:
    """Move a sitting that was never handed in to the new place that its participant holds."""
    if sitting.finished_at and (
        sitting.recruitment_id != visitor.recruitment_id
        or Payment.objects.filter(sitting=sitting, kind=Payment.Kind.COMPENSATION).exists()
        or route_of(sitting.recruitment).handed_in(sitting, visitor.worker_id)
    ):
        return False
    sitting.place_id, sitting.arrival = visitor.place_id, visitor.arrival
    sitting.recruitment_id = visitor.recruitment_id
    sitting.save(update_fields=["place_id", "arrival", "recruitment"])
    return True
