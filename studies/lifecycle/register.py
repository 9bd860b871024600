"""A preregistration, and whether the study kept to it."""

import hashlib
from typing import Any

from django.utils import timezone

from studies.errors import Refusal
from studies.languages.catalogues import locale_of
from studies.lifecycle.primary import analysis_plan
from studies.models import Action, Amendment, Pair, Registration, Study
from studies.participation.quality import exclusion_rules
from studies.participation.seats import open_count
from studies.participation.texts import texts_of
from studies.phrases import counted, listed
from studies.scoring import history

HASH_RECIPE = (
    "To check the pairs' hash, write each row of pairs.csv as its two items, sorted and joined by a tab; sort these "
    "lines by code point, end each with a newline, and take the SHA-256 of their UTF-8."
)


def pairs_hash(study: Study) -> str:
    pairs = study.pairs.filter(kind=Pair.Kind.SCORED).values_list("photo_a__item", "photo_b__item")
    lines = sorted("\t".join(sorted(pair)) for pair in pairs)
    return hashlib.sha256("".join(f"{line}\n" for line in lines).encode()).hexdigest()


def plan_of(study: Study) -> dict[str, str]:
    """What a study commits to. A stored plan is compared with it word for word, so its sentences must not drift."""
    primary = study.contestants.filter(primary=True).first()
    rules = "; ".join(exclusion_rules(study))
    pairs = study.pairs.filter(kind=Pair.Kind.SCORED).count()
    in_each = " in each condition" if study.conditions else ""
    return {
        "Question": texts_of(study).question,
        "Design": _design(study),
        "Pairs": f"{counted(pairs, 'pair')}, with SHA-256 {pairs_hash(study)}.",
        "Conditions": _conditions(study),
        "Task": _task(study),
        "Presentation": _presentation(study),
        "Exclusion rules": f"A sitting is excluded, and replaced, for any of: {rules}." if rules else "None.",
        "Primary model": f"“{primary}”: {history.identity(primary)}. Any model added after launch is exploratory."
        if primary
        else "None.",
        **analysis_plan(study),
        "Equivalence margin": f"{study.margin:g} percentage points.",
        "Bias audit": _audit(study),
        "Stopping rule": f"Collection stops when each pair has {counted(study.answers_per_pair, 'answer')}{in_each}, "
        "from different people in sittings that were not excluded. It does not depend on the results.",
    }


def _design(study: Study) -> str:
    categories = sorted(set(study.pairs.filter(kind=Pair.Kind.SCORED).values_list("category", flat=True)))
    cells = (
        f"each category ({', '.join(categories)}) and each bin of the gap in {study.dataset.trait_label} ({study.bins})"
    )
    if study.file:
        sentences = [f"The researcher's own list of pairs, reported for {cells}."]
    else:
        sentences = [f"{counted(study.per_cell, 'pair')} for {cells}, drawn with seed {study.seed}."]
    if study.match:
        sentences.append(f"Equal within each pair: {study.match}.")
    sentences.append(f"Split: {study.get_split_display()}.")
    if not study.conditions:
        sentences.append(f"Picture, for people and models: {study.get_crop_display()}.")
    return " ".join(sentences)


def _conditions(study: Study) -> str:
    if not study.conditions:
        return "One."
    described = "; ".join(f"“{each.name}”: {each.in_words()}" for each in study.all_conditions)
    return f"Each participant is randomised to one, and models see every one's pictures. {described}."


def _task(study: Study) -> str:
    exposure = f"for at most {study.exposure_ms:,} ms" if study.exposure_ms else "with no time limit"
    if study.conditions:
        exposure = "as their condition says"
    return (
        f"After {counted(study.practice_trials, 'practice trial')}, a participant takes at most "
        f"{counted(study.blocks_per_person, 'block')} of up to {counted(study.block_size, 'pair')} and "
        f"{counted(study.catch_trials, 'catch trial')}, shown {exposure}."
    )


def _presentation(study: Study) -> str:
    sentences = [f"In {locale_of(study.language).english_name}.", f"{study.get_devices_display()}."]
    if study.least_photo_px:
        sentences.append(f"Each photo is shown at {study.least_photo_px:,} pixels or more.")
    if study.mask:
        sentences.append("A mask follows any limited exposure.")
    if study.catch_trials:
        sentences.append(f"Catch trials show {study.get_catch_kind_display().lower()}.")
    return " ".join(sentences)


def _audit(study: Study) -> str:
    if not study.audit_group:
        return "None."
    to_whom = "people and models" if study.audit_people else "models only"
    return f"By {study.audit_group}, on up to {study.audit_pairs:,} matched pairs for each group, put to {to_whom}."


def register(study: Study, user: Any = None) -> Registration:
    """Registering an unchanged plan again gives the first registration."""
    study.refresh_from_db()
    plan, last = plan_of(study), study.registrations.last()
    if last and (last.plan == plan or study.launched):
        return last
    if study.launched or study.simulated or study.pilot_blocks:
        raise Refusal("Only a real study can be preregistered, and only before its launch.")
    if study.state == Study.State.DRAFT:
        raise Refusal("Build the pairs first: the preregistration holds their hash.")
    now, piloted = timezone.now(), study.pilots.exclude(launched_at=None).count()
    known = (
        f"No answer has been collected for this study. Pilots run, whose answers stay out of it: {piloted}. "
        f"Models scored on this dataset's test photos so far: {history.scored_before_launch(study)}."
    )
    parts = [f"# Preregistration: {study.name}", f"Made on {now:%Y-%m-%d at %H:%M:%S} UTC, before launch."]
    if study.dataset.drawn:
        parts.append("The faces are drawn, and their values are made up.")
    if last:
        parts.append(f"It replaces the preregistration with SHA-256 {last.sha256}.")
    parts += [f"## {label}\n\n{text}" for label, text in (plan | {"Known already": known}).items()]
    text = "\n\n".join([*parts, HASH_RECIPE]) + "\n"
    made = study.registrations.create(at=now, plan=plan, text=text, sha256=hashlib.sha256(text.encode()).hexdigest())
    Action.log("registration", study, f"SHA-256 {made.sha256}", user)
    return made


def departures(study: Study, registration: Registration) -> list[str]:
    now = plan_of(study)
    found = [
        f"{label}. Registered: {text} Now: {now.get(label)}"
        for label, text in registration.plan.items()
        if text != now.get(label)
    ]
    if study.amendments.filter(kind=Amendment.Kind.LABEL).exists():
        found.append("A label was corrected after launch.")
    # A seat that an erasure or a withdrawal has emptied since was filled when collection stopped.
    if study.state == Study.State.CLOSED and (short := min(study.unfilled_at_close, open_count(study))):
        found.append(f"Collection stopped early, with {counted(short, 'seat')} unfilled.")
    return found


def adherence(study: Study) -> list[str]:
    """The report's verdict, then each departure."""
    scored = (
        f"Models scored on this dataset's test photos before launch, in any of its studies or rehearsals here: "
        f"{history.scored_before_launch(study):,}."
    )
    if not (registration := study.registrations.last()):
        return [f"No preregistration was made in Pairlab. {scored}"]
    found = departures(study, registration)
    kept = "kept to" if study.state == Study.State.CLOSED else "has so far kept to"
    verdict = "departed from" if found else kept
    earlier = [f"{each.at:%Y-%m-%d}" for each in study.registrations.exclude(pk=registration.pk)]
    return [
        f"The study {verdict} its preregistration of {registration.at:%Y-%m-%d} (SHA-256 {registration.sha256})"
        + (f", which replaced {counted(len(earlier), 'earlier one')} of {listed(earlier)}" if earlier else "")
        + f". {scored}",
        *found,
    ]
