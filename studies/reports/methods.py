"""The methods paragraph, written from a study's settings."""

from studies.models import Recruitment, Study
from studies.participation.quality import exclusion_rules
from studies.phrases import counted, listed
from studies.reports.records import Records

ROUTES = {
    Recruitment.Via.LINK: "an open link",
    Recruitment.Via.INVITATIONS: "single-use invitations",
    Recruitment.Via.PROLIFIC_LINK: "Prolific",
    Recruitment.Via.MTURK: "Amazon Mechanical Turk",
}

SHOWN = {
    "whole": "as supplied",
    "face": "cropped to the aligned face",
    "eyes-barred": "cropped to the aligned face, with a black bar over the eyes",
    "mid-face": "cropped to the eyes and nose",
    "mid-face-landmarks": "cropped to the eyes and nose, with their landmarks drawn",
}


def describe_study(study: Study, records: Records, question: str) -> str:
    return " ".join([*_materials(study, records), *_task(study, question), *_models(study, records)])


def _materials(study: Study, records: Records) -> list[str]:
    dataset, items, pairs = study.dataset, records.evidence.items, records.pairs
    pictures = counted(len(items), "drawn face" if dataset.drawn else "photo")
    people = f" of {counted(items['person'].nunique(), 'person', 'people')}" if dataset.has_people else ""
    source = "made-up" if dataset.drawn else dataset.measurement or "known"
    tested = f"its {(items['split'] == 'test').sum():,} test photos" if (items["split"] != "").any() else ""
    folds = study.allocations.values("fold").distinct().count()
    categories = sorted(set(pairs["category"]))
    cell = f"bin and {study.group_column} category ({', '.join(categories)})" if study.group_column else "bin"
    sizes = pairs.groupby(["category", "bin_low"]).size()
    whole = len(sizes) == len(categories) * len(records.evidence.bins.intervals)
    spread = " to ".join(f"{size:,}" for size in sorted({sizes.min() if whole else 0, sizes.max()}))
    return [
        f"The dataset “{dataset.name}” holds {pictures}{people}, with {source} {dataset.trait_label}.",
        f"We built {counted(len(pairs), 'pair')} {f'from {tested}' if tested else f'within {folds} folds of people'} "
        f"(seed {study.seed}): {spread} in each {cell}.",
        f"Pictures were shown {SHOWN[study.crop]}.",
    ]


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
    return f"Participants came through {listed(routes)}, from {study.launched_at:%Y-%m-%d}{until}, and gave consent."


def _task(study: Study, question: str) -> list[str]:
    applied = "; ".join(exclusion_rules(study))
    exposure = f"for at most {study.exposure_ms:,} ms" if study.exposure_ms else "with no time limit"
    return [
        _recruiting(study),
        f"After {counted(study.practice_trials, 'practice trial')}, each took at most "
        f"{counted(study.blocks_per_person, 'block')} of up to {counted(study.block_size, 'pair')} and "
        f"{counted(study.catch_trials, 'catch trial')}, shown side by side {exposure} under the question “{question}”",
        f"Each pair was to be answered by {counted(study.answers_per_pair, 'person', 'different people')}, and the "
        "higher value was on the left in half of the trials.",
        f"By rules fixed before launch, none based on scored accuracy, a sitting was excluded for any of: {applied}."
        if applied
        else "No automatic exclusion rule was set.",
    ]


def _models(study: Study, records: Records) -> list[str]:
    if not (records.evidence.items["split"] != "").any():
        fitted = "cross-fitted, so that each fold was predicted from the others"
    elif study.split == Study.Split.WITHIN_PERSON:
        fitted = "fitted on the training photos, which include other photos of the people tested"
    else:
        fitted = "fitted on the training photos"
    sentences = []
    for model in records.entered:
        facts = model.provenance
        how = "" if facts.get("saw_paired_people") is None else f", {fitted}"
        sentences.append(f"The model “{model.name}” used {facts.get('description') or model.recipe}{how}.")
    if records.entered:
        sentences.append("The primary model and the equivalence margin were fixed before launch.")
    return sentences
