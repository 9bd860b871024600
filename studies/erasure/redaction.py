"""Take names out of the free text that a team's rows hold."""

from collections.abc import Collection
from typing import Any

from django.db.models import QuerySet

from studies.models import Amendment, Chunk, Contestant, Job, Recruitment, Team
from studies.phrases import without


def scrub(team: Team, names: Collection[str]) -> None:
    places: list[tuple[QuerySet[Any], list[str]]] = [
        (team.actions.all(), ["subject", "detail"]),
        (Amendment.objects.filter(study__dataset__team=team), ["reason", "detail"]),
        (Contestant.objects.filter(study__dataset__team=team), ["error", "notes"]),
        (Recruitment.objects.filter(study__dataset__team=team), ["error"]),
        (Job.objects.filter(dataset__team=team), ["error"]),
        (Chunk.objects.filter(dataset__team=team), ["error"]),
    ]

    def cleaned(text: Any) -> Any:
        return list(map(cleaned, text)) if isinstance(text, list) else text and without(text, names, "[erased]")

    for rows, fields in places:
        for pk, *texts in list(rows.values_list("pk", *fields)):
            if (clean := cleaned(texts)) != texts:
                rows.filter(pk=pk).update(**dict(zip(fields, clean, strict=True)))
