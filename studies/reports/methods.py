"""The methods paragraphs. They state what a study's records show, and its settings only as what was intended."""

from studies import recruiting
from studies.lifecycle import own_pairs
from studies.lifecycle.deviations import sittings_under_another_question
from studies.models import Contestant, Pair, Recruitment, Sitting, Study
from studies.participation.quality import checks_in_words, exclusion_rules
from studies.participation.texts import texts_of
from studies.phrases import counted, listed
from studies.reports.records import Records
from studies.reports.sample import main_trials

ROUTES = {
    Recruitment.Via.LINK: "an open link",
    Recruitment.Via.INVITATIONS: "single-use invitations",
    Recruitment.Via.PROLIFIC_LINK: "Prolific",
    Recruitment.Via.MTURK: "Amazon Mechanical Turk",
}
FITTED_ON = {
    "each condition": "It was fitted anew on each condition’s pictures.",
    "first condition": "It was fitted on the first condition’s pictures, and tested on each condition’s.",
    "another study": "It was fitted in another study, and tested on each condition’s pictures.",
}


def describe_study(study: Study, records: Records) -> list[str]:
    models = [sentence for model in records.entered for sentence in _model(study, records, model)]
    if study.launched and not records.unmet and any(not model.exploratory for model in records.entered):
        models.append("The primary model, the primary contrast and the equivalence margin were fixed before launch.")
    paragraphs = [[*_materials(study, records), *_conditions(study)], _task(study, records), models]
    return [" ".join(filter(None, sentences)) for sentences in paragraphs if sentences]


def _range(least: int, most: int) -> str:
    return f"{least:,}" if least == most else f"{least:,} to {most:,}"


def _materials(study: Study, records: Records) -> list[str]:
    dataset, items, pairs = study.dataset, records.evidence.items, records.pairs
    pictures = counted(len(items), "drawn face" if dataset.drawn else "photo")
    people = f" of {counted(items['person'].nunique(), 'person', 'people')}" if dataset.has_people else ""
    source = "made-up" if dataset.drawn else dataset.measurement or "known"
    if (items["split"] != "").any():
        within = f"from its {(items['split'] == 'test').sum():,} test photos"
    else:
        folds = counted(study.allocations.values("fold").distinct().count(), "fold")
        within = f"within {folds} of {'people' if dataset.has_people else 'photos'}"
    categories = sorted(set(pairs["category"]))
    cell = f"bin and {study.group_column} category ({', '.join(categories)})" if study.group_column else "bin"
    sizes = pairs.groupby(["category", "bin_low"]).size()
    whole = len(sizes) == len(categories) * len(records.evidence.bins.intervals)
    count = counted(len(pairs), "pair")
    made = f"We used {count} of our own choosing" if own_pairs.file_name(study) else f"We built {count}"
    return [
        f"The dataset “{dataset.name}” holds {pictures}{people}, with {source} {dataset.trait_label}.",
        f"{made} {within} (seed {study.seed}): {_range(sizes.min() if whole else 0, sizes.max())} in each {cell}.",
        f"Within a pair, {study.match} was held equal." if study.match else "",
    ]


def _conditions(study: Study) -> list[str]:
    conditions = study.all_conditions
    if len(conditions) == 1:
        sentences = [f"Pictures were shown thus: {conditions[0].in_words()}."]
    else:
        each = "; ".join(f"“{condition.name}”, {condition.in_words()}" for condition in conditions)
        sentences = [
            f"Participants were randomised to one of {len(conditions)} conditions over the same pairs: {each}."
        ]
    if any(condition.exposure_ms for condition in conditions) and not study.earlier_rules:
        sentences.append(
            f"A timed pair followed a fixation cross{', and ended in a noise mask' if study.mask else ''}."
        )
    return sentences


def _recruiting(study: Study) -> str:
    if study.simulated:
        return "A program simulated the participants; no person answered."
    routes = [
        ROUTES.get(Recruitment.Via(way.route), str(way)) + (f" ({way.money(way.reward)} a block)" if way.reward else "")
        for way in study.recruitments.filter(sittings__isnull=False).distinct().order_by("pk")
    ]
    if not routes or not study.launched_at:
        return "Nobody has taken part yet."
    until = f" to {study.closed_at:%Y-%m-%d}" if study.closed_at else ""
    came = f"Participants came through {listed(routes)}, from {study.launched_at:%Y-%m-%d}{until}, and gave consent."
    return f"{came} {recruiting.identity_sentence(study)}"


def _task(study: Study, records: Records) -> list[str]:
    won = records.trials.loc[records.trials["status"] == Sitting.State.WON, ["worker", "sitting", "kind"]]
    if won.empty:
        return [_recruiting(study)]
    per_sitting = won.groupby(["sitting", "kind"]).size().unstack(fill_value=0)
    catches = per_sitting.get(Pair.Kind.CATCH, 0 * per_sitting.sum(axis=1))
    asked = per_sitting.sum(axis=1) - catches
    blocks = won.groupby("worker")["sitting"].nunique()
    practice = counted((records.unscored["kind"] == Pair.Kind.PRACTICE).sum(), "practice trial")
    sides, rules = main_trials(records)["higher_side"].dropna(), "; ".join(exclusion_rules(study))
    each = " in each condition" if len(study.all_conditions) > 1 else ""
    return [
        _recruiting(study),
        f"The task began with {practice}. Those in the main figure each took {_range(blocks.min(), blocks.max())} "
        f"{'block' if blocks.max() == 1 else 'blocks'} of {_range(asked.min(), asked.max())} pairs and "
        f"{_range(catches.min(), catches.max())} catch trials, shown side by side under the question "
        f"“{texts_of(study).question}”",
        f"The question was amended after {counted(earlier, 'sitting')} had finished under an earlier wording, "
        "which the deviations give."
        if (earlier := sittings_under_another_question(study))
        else "",
        f"The task’s language was “{study.language}”." if study.language != "en" else "",
        f"Each pair was to be answered by {counted(study.answers_per_pair, 'person', 'different people')}{each}.",
        f"The higher value was on the left in {(sides == 'left').mean():.0%} of their trials." if len(sides) else "",
        checks_in_words(study),
        f"By rules fixed before launch, none based on scored accuracy, a sitting was excluded for any of: {rules}."
        if rules
        else "No automatic exclusion rule was set.",
    ]


def _model(study: Study, records: Records, model: Contestant) -> list[str]:
    facts = model.provenance
    used = f"The model “{model.name}” used {facts.get('description') or model.recipe}"
    if model.answers_pairs:
        revision = f" (revision {facts['revision']})" if facts.get("revision") else ""
        prompt = f"Its prompt was: “{facts['prompt']}”" if facts.get("prompt") else ""
        return [f"{used}{revision}, and answered the pairs itself.", prompt]
    if not facts.get("trained_on") and facts.get("saw_paired_people") is None:
        return [f"{used}.", FITTED_ON.get(facts.get("fitted_on"), "")]
    if not (records.evidence.items["split"] != "").any():
        fitted = "cross-fitted, so that each fold was predicted from the others"
    elif study.split == Study.Split.WITHIN_PERSON:
        fitted = "fitted on the training photos, which include other photos of the people tested"
    else:
        fitted = "fitted on the training photos"
    trained = f"It was trained on {facts['trained_on']}." if facts.get("trained_on") else ""
    return [f"{used}, {fitted}.", trained, FITTED_ON.get(facts.get("fitted_on"), "")]
