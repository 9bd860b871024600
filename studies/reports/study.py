"""A study's report and exports, and what the report says of how the study ran."""

from pathlib import Path

from studies import recruiting
from studies.analysis.results import analyse
from studies.errors import Refusal
from studies.lifecycle.deviations import listed_deviations
from studies.lifecycle.register import adherence
from studies.models import Amendment, Contestant, Pair, Study
from studies.participation.progress import progress
from studies.participation.quality import FLAGS
from studies.participation.texts import questions_about_you
from studies.phrases import counted, listed
from studies.reports import sample
from studies.reports.context import Context, exported, stamped
from studies.reports.inputs import input_tables, report_command
from studies.reports.methods import describe_study
from studies.reports.records import Records, read_study
from studies.reports.trials import about, with_model
from studies.reports.writing import write_results
from studies.scoring import crops
from studies.spreadsheets import write_csv

PROVENANCE_NAMES = {
    "saw_paired_people": "Trained on paired people",
    "svr_cost": "SVR cost",
    "weights_sha256": "Weights (SHA-256)",
    "no_face": "Photos with no face",
    "several_faces": "Photos with several faces",
    "unreadable": "Unreadable photos",
}


def write_report(study: Study, out: Path, shown_as: Path | None = None) -> str:
    """Write the report and every export to `out`, an empty folder whose files may go on to `shown_as`.

    Return the command that gives the same numbers from them.
    """
    study.refresh_from_db()
    if not study.pairs.filter(kind=Pair.Kind.SCORED).exists():
        raise Refusal("This study has no pairs, so there is nothing to report.")
    questions = questions_about_you(study)
    records = read_study(study, list(questions))
    evidence, results = records.evidence, analyse(records.evidence)
    trials = exported(with_model(records.trials, results), evidence)
    context = Context(
        title=study.name,
        partial=study.state != Study.State.CLOSED,
        registration=adherence(study) if study.launched and not study.pilot_blocks else [],
        deviations=listed_deviations(study),
        cautions=[
            *_change_notes(study),
            *_absent_models(records),
            *records.unmet,
            *_shortfall(study, records),
            *recruiting.identity_cautions(study),
        ],
        model_cautions={model.name: text for model in records.entered if (text := _caution(study, records, model))},
        notes=_dataset_notes(study),
        design=describe_study(study, records),
        sample=sample.paragraphs(study, records),
        participants=sample.participants(study, records),
        rules=dict(FLAGS),
        flow=sample.flow(study, records),
        provenance={model.name: _provenance(study, model) for model in records.entered},
        trials=trials,
        free_text=tuple(about(question) for question, choices in questions.items() if not choices),
    )
    write_results(results, context, out)
    inputs = input_tables(evidence)
    for name, table in (inputs | {"pairs": records.pairs, "trials": trials}).items():
        write_csv(stamped(table, evidence), out / f"{name}.csv")
    return report_command(evidence, inputs, shown_as or out)


def _shortfall(study: Study, records: Records) -> list[str]:
    given = sample.main_trials(records).query("chosen != ''").groupby(["pair", "condition"]).size().unstack()
    given = given.reindex(index=records.pairs["pair"], columns=list(records.evidence.conditions)).fillna(0)
    missing, seats = (study.answers_per_pair - given).clip(lower=0), progress(study)
    if not missing.any(axis=None):
        return []
    answers, empty = counted(missing.sum(axis=None), "answer"), counted(max(0, seats.seats - seats.won), "seat")
    each = "in each condition" if given.shape[1] > 1 else "each"
    return [
        f"Short of {counted(study.answers_per_pair, 'answer')} {each}: {missing.any(axis=1).sum():,} of the "
        f"{len(records.pairs):,} pairs, {(given == 0).all(axis=1).sum():,} of them with none. In all, "
        f"{answers} and {empty} are wanting."
    ]


def _absent_models(records: Records) -> list[str]:
    notes = []
    for model in records.left_out:
        if model.state != Contestant.State.DONE:
            why = f"its scoring stands as “{model.get_state_display().lower()}”"
        elif records.entered or model.primary:
            why = f"it lacks {'answers' if model.answers_pairs else 'predictions'} for some pairs"
        else:
            why = "the primary model is not scored"
        notes.append(f"The model “{model.name}” is not in this report, because {why}.")
    return notes


def _saw_paired_people(study: Study, model: Contestant) -> bool | None:
    """Without a person column, nobody can say that a model did not."""
    saw = model.provenance.get("saw_paired_people")
    return saw if saw or study.dataset.has_people else None


def _caution(study: Study, records: Records, model: Contestant) -> str:
    facts, shown = model.provenance, [condition.picture for condition in study.all_conditions]
    seen = facts.get("pictures") or ([facts["crop"]] if facts.get("crop") else [])
    others = {(its, theirs) for its, theirs in zip(seen, shown, strict=False) if its and its != theirs}
    saw, audit = _saw_paired_people(study, model), records.evidence.audit
    crossed = audit and audit.predictions is not None and not model.answers_pairs
    cautions = {
        "was added after launch, so its result is exploratory": model.exploratory,
        **{f"saw the “{its}” crop, while people saw “{theirs}”": True for its, theirs in sorted(others)},
        "may have seen another picture than people did": not any(seen),
        "was trained from random weights": model.from_scratch,
        "was trained on people who appear in the pairs": saw,
        "may have been trained on people in the pairs, which is unknown": saw is None,
        "could not be cross-fitted, so its audit may use photos that it trained on": crossed and saw is None,
        "was fitted on the first condition’s pictures only": facts.get("fitted_on") == "first condition",
    }
    applying = [caution for caution, applies in cautions.items() if applies]
    return f"The model “{model.name}” {'; it '.join(applying)}." if applying else ""


def _change_notes(study: Study) -> list[str]:
    erasures = study.amendments.filter(kind=Amendment.Kind.ERASURE).count()
    amendments = study.amendments.count() - erasures
    notes = {
        "This is a pilot, on a sample of the main study's pairs.": study.pilot_blocks,
        f"These results changed after {counted(erasures, 'erasure')}: see the deviations below.": erasures,
        f"The study had {counted(amendments, 'amendment')} after launch: see the deviations below.": amendments,
    }
    return [note for note, applies in notes.items() if applies]


def _dataset_notes(study: Study) -> list[str]:
    notes = []
    for condition in study.all_conditions:
        if crops.dropped(study.dataset, condition.picture):
            counts = crops.dropped_by_group(study.dataset, condition.picture, study.group_column)
            notes.append(f"Photos left out of the pairs because no face was found in them: {counts}.")
    if count := study.dataset.left_out.count():
        notes.append(f"Left out when the dataset was imported: {counted(count, 'row')} of its table.")
    return list(dict.fromkeys(notes))


def _provenance(study: Study, model: Contestant) -> dict[str, str]:
    def worded(fact: object) -> str:
        if isinstance(fact, list):
            return listed([worded(each) for each in fact])
        return "unknown" if fact is None else ("yes" if fact else "no") if isinstance(fact, bool) else str(fact)

    facts = model.provenance | {"saw_paired_people": _saw_paired_people(study, model)}
    return {PROVENANCE_NAMES.get(key, key.replace("_", " ").capitalize()): worded(fact) for key, fact in facts.items()}
