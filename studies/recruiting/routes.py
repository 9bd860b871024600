"""A study's routes, and what the task page asks of them."""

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


def current(study: Study) -> Recruitment:
    """The study's latest route. If it was never given one, that is an unpaid open link, not stored until launch."""
    return study.recruitments.order_by("pk").last() or Recruitment(study=study)


def launched_routes(study: Study) -> list[Recruitment]:
    """Newest first."""
    return list(study.recruitments.exclude(confirmed_at=None).order_by("-pk"))


def route_for(study: Study, query: Mapping[str, str]) -> Recruitment:
    """The latest route that makes links like the visitor's, so that a change of route does not make them new."""
    launched = [route_of(recruitment) for recruitment in launched_routes(study)]
    made_it = [route for route in launched if route.made_link(query)]
    # A link with no id is an open link's, whose people come back by it for their codes.
    open_to_all = [route for route in launched if route.anonymous]
    return [*made_it, *open_to_all, *launched][0].recruitment if launched else current(study)


def troubles(study: Study) -> list[str]:
    """Why Pairlab paused the study, and what holds up any of its routes."""
    found = []
    for recruitment in launched_routes(study):
        if recruitment.paused_because and not recruitment.retired and study.state == Study.State.PAUSED:
            found.append(recruitment.paused_because)
        if recruitment.error:
            whose = f"{recruitment}, an earlier route: " if recruitment.retired else ""
            found.append(whose + recruitment.error)
    return found


def identify(recruitment: Recruitment, query: Mapping[str, str]) -> Visitor:
    visitor = route_of(recruitment).identify(query)
    earlier = recruitment.exclude_studies
    if earlier and Participant.objects.filter(study__in=earlier, worker_id=visitor.worker_id).exists():
        raise Refusal(str(links.TOOK_PART))
    return replace(visitor, recruitment_id=recruitment.pk or 0)


def hand_off(recruitment: Recruitment, sitting: Sitting) -> HandOff:
    return route_of(recruitment).hand_off(sitting)


def way_back(recruitment: Recruitment) -> str:
    """What to do on the platform, for someone who cannot take part or does not finish."""
    return route_of(recruitment).way_back()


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
