"""How far a study's participants are known to be who their links say."""

from django.db.models import QuerySet

from studies.models import Place, Recruitment, Sitting, Study
from studies.phrases import counted
from studies.recruiting.links import Invitations, OpenLink
from studies.recruiting.market import Market
from studies.recruiting.routes import route_of


def awaits_confirmation(sitting: Sitting) -> bool:
    """Whether a sitting that is finishing may count only once its marketplace names the same person for its place."""
    if not sitting.place_id:
        return False
    theirs = Place.objects.filter(batch__recruitment=sitting.recruitment_id, worker_id=sitting.participant.worker_id)
    return not theirs.filter(remote_id=sitting.place_id).exists()


def unchecked(recruitment: Recruitment) -> QuerySet[Sitting]:
    """The sittings in the main figure whose ids nobody but the visitor has vouched for."""
    route, won = route_of(recruitment), recruitment.sittings.filter(state=Sitting.State.WON)
    if isinstance(route, Market):
        return won.filter(payment__place=None)
    if route.has_export:
        return won.exclude(payment__in_export=True)
    return won.none()


def identity_sentence(study: Study) -> str:
    """For the report's Methods: a sentence for each way in which the study has recruited."""
    return " ".join(dict.fromkeys(_established(recruitment) for recruitment in _used(study)))


def identity_cautions(study: Study) -> list[str]:
    """What a reader of the main figure should know about who is in it."""
    cautions = []
    for recruitment in _used(study):
        route = route_of(recruitment)
        if route.anonymous:
            cautions.append("An open link does not say who anyone is, so one person may have taken part several times.")
        elif count := unchecked(recruitment).count():
            platform = route.site or "the panel"
            source = platform if isinstance(route, Market) else f"an export from {platform}"
            cautions.append(f"The main figure has {counted(count, 'sitting')} whose id {source} has not confirmed.")
    return list(dict.fromkeys(cautions))


def _used(study: Study) -> QuerySet[Recruitment]:
    return study.recruitments.filter(pk__in=study.sittings.values("recruitment")).order_by("pk")


def _established(recruitment: Recruitment) -> str:
    route = route_of(recruitment)
    if not isinstance(route, OpenLink):
        if not recruitment.study.earlier_rules:
            return f"A sitting counted only once {route.site} had confirmed its participant."
        return f"A sitting counted whether or not {route.site} confirmed its participant."
    if isinstance(route, Invitations):
        return "Invited participants were identified by a secret link of their own."
    if route.anonymous:
        return "Participants on the open link were not identified."
    platform = route.site or "the panel"
    given = f"Participants from {platform} were identified by the id in their link"
    if route.id_form and not recruitment.study.earlier_rules:
        given += f", which had to have the form of {platform}'s ids"
    if not recruitment.reconciled_at:
        return f"{given}; the ids were not checked against {platform}'s own records."
    day = recruitment.reconciled_at
    return f"{given}; on {day.day} {day:%B %Y}, those missing from {platform}'s own export were excluded."
