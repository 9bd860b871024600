"""A preregistration, and whether the study kept to it."""

import hashlib
from typing import Any

from django.utils import timezone

from studies.errors import Refusal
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
    """What a study commits to, worked out the same way before and after."""
    primary = study.contestants.filter(primary=True).first()
    scored = study.pairs.filter(kind=Pair.Kind.SCORED)
    categories = sorted(set(scored.values_list("category", flat=True)))
    exposure = f"for at most {study.exposure_ms:,} ms" if study.exposure_ms else "with no time limit"
    rules = "; ".join(exclusion_rules(study))
    return {
        "Question": texts_of(study).question,
        "Language": study.language,
        "Design": f"{counted(study.per_cell, 'pair')} for each category ({', '.join(categories)}) "
        f"and each bin of the gap in {study.dataset.trait_label} ({study.bins}), drawn with seed {study.seed}. "
        f"Split: {study.get_split_display()}. Picture, for people and models: {study.get_crop_display()}.",
        "Pairs": f"{counted(scored.count(), 'pair')}, with SHA-256 {pairs_hash(study)}.",
        "Choice of pairs": _choice_of_pairs(study),
        "Conditions": _conditions(study),
        "Task": f"After {counted(study.practice_trials, 'practice trial')}, a participant takes at most "
        f"{counted(study.blocks_per_person, 'block')} of up to {counted(study.block_size, 'pair')} and "
        f"{counted(study.catch_trials, 'catch trial')}, shown {exposure}.",
        "Screens": f"{study.get_devices_display()}, showing each photo at {study.least_photo_px:,} pixels or more.",
        "Checks": f"Catch trials: {study.get_catch_kind_display().lower()}.",
        "Exclusion rules": f"A sitting is excluded, and replaced, for any of: {rules}." if rules else "None.",
        "Primary model": f"“{primary}”: {history.identity(primary)}. Any model added after launch is exploratory."
        if primary
        else "None.",
        **analysis_plan(study),
        "Equivalence margin": f"{study.margin:g} percentage points.",
        "Bias audit": f"By {study.audit_group}, on up to {study.audit_pairs:,} matched pairs for each group, put to "
        f"{'people and models' if study.audit_people else 'models only'}."
        if study.audit_group
        else "None.",
        "Stopping rule": f"Collection stops when each pair has {counted(study.answers_per_pair, 'answer')}, from "
        "different people in sittings that were not excluded. It does not depend on the results.",
    }


def _choice_of_pairs(study: Study) -> str:
    source = "The researcher's own list, in place of a number for each cell." if study.file else "Drawn by Pairlab."
    return f"{source} Equal within each pair: {study.match}." if study.match else source


def _conditions(study: Study) -> str:
    if not study.conditions:
        return "One."
    described = "; ".join(f"“{each.name}”: {each.in_words()}" for each in study.all_conditions)
    return f"Each participant is randomised to one, and each pair gets its answers in every one. {described}."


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
    parts += ["The faces are drawn, and their values are made up."] * study.dataset.drawn
    parts += [f"It replaces the preregistration with SHA-256 {last.sha256}."] if last else []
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
    verdict = "departed from" if found else "kept to" if study.state == Study.State.CLOSED else "has so far kept to"
    earlier = [f"{each.at:%Y-%m-%d}" for each in study.registrations.exclude(pk=registration.pk)]
    return [
        f"The study {verdict} its preregistration of {registration.at:%Y-%m-%d} (SHA-256 {registration.sha256})"
        + (f", which replaced {counted(len(earlier), 'earlier one')} of {listed(earlier)}" if earlier else "")
        + f". {scored}",
        *found,
    ]
