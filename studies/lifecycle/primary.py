"""The analysis that a study commits to at launch: its primary contrast, its groups and its rule for refusals."""

from collections.abc import Sequence

from studies.analysis.contest import Entry
from studies.analysis.contrasts import Contrast, Kind, choose, possible
from studies.analysis.evidence import HUMANS
from studies.datasets.cells import MISSING, header_name
from studies.errors import Refusal
from studies.models import Study
from studies.participation.texts import questions_about_you
from studies.phrases import listed

USUAL_OUTCOME = "The accuracy of individual people minus that of the primary model"


def condition_names(study: Study) -> tuple[str, ...]:
    """As the report has them: a lone condition needs no name."""
    conditions = study.all_conditions
    return tuple(condition.name for condition in conditions) if len(conditions) > 1 else ("",)


def grouping_question(study: Study) -> str:
    """The “about you” question whose answers are compared, or ""."""
    if not (wanted := header_name(study.participants_by)):
        return ""
    with_choices = [question for question, choices in questions_about_you(study).items() if len(choices) > 1]
    for question in with_choices:
        if header_name(question) == wanted:
            return question
    offered = listed([f"“{question}”" for question in with_choices]) or "none"
    raise Refusal(
        f"Participants cannot be compared by “{study.participants_by}”: it is not one of the questions about them "
        f"that has choices. Those are: {offered}."
    )


def contrasts_among(study: Study, models: Sequence[str], groups: Sequence[str]) -> list[Contrast]:
    return possible([Entry(name, each) for name in (HUMANS, *models) for each in condition_names(study)], groups)


def planned_contrasts(study: Study) -> list[Contrast]:
    models = study.contestants.filter(exploratory=False).order_by("-primary", "pk").values_list("name", flat=True)
    choices = questions_about_you(study).get(grouping_question(study), [])
    return contrasts_among(study, list(models), sorted(set(map(header_name, choices)) - MISSING))


def primary_contrast(study: Study) -> Contrast | None:
    """Refuses settings that name a contrast which the study could never give."""
    contrast = choose(planned_contrasts(study), study.primary_contrast)
    if study.participants_by and study.answers_per_pair < 2:
        raise Refusal(
            "Groups of participants are compared on pairs that both answered, so ask for 2 or more answers a pair."
        )
    return contrast


def analysis_plan(study: Study) -> dict[str, str]:
    """Under the preregistration's headings."""
    contrast, outcome = primary_contrast(study), USUAL_OUTCOME
    if contrast and (study.primary_contrast or contrast.kind != Kind.PEOPLE_MODEL or contrast.condition):
        outcome = f"The primary contrast is {contrast.in_words()}"
    plan = {"Outcome": f"{outcome}, on the same pairs: overall, by category and by bin, with 95% intervals."}
    if question := grouping_question(study):
        plan["Groups of participants"] = f"Compared by their answer to “{question}”."
    if any(model.answers_pairs for model in study.contestants.filter(exploratory=False)):
        plan["Refusals"] = f"A model's refusal or unreadable reply counts as: {study.get_refusals_display().lower()}."
    return plan
