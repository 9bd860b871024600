"""A study's report and exports, and what the report says of how the study ran."""

from collections import Counter
from pathlib import Path

import pandas as pd

from studies.analysis.results import analyse
from studies.errors import Refusal
from studies.lifecycle.deviations import listed_deviations
from studies.lifecycle.register import adherence
from studies.models import Amendment, Answer, Contestant, Pair, Recruitment, Sitting, Study
from studies.participation.progress import progress
from studies.participation.quality import FLAGS
from studies.participation.texts import questions_about_you, texts_of
from studies.phrases import counted
from studies.reports.context import Context, stamped
from studies.reports.inputs import input_tables, report_command
from studies.reports.methods import describe_study
from studies.reports.records import Records, read_study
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


def write_report(study: Study, out: Path) -> str:
    """Write the report and every export to `out`. Return the command that gives the same numbers from them."""
    study.refresh_from_db()
    if not study.pairs.filter(kind=Pair.Kind.SCORED).exists():
        raise Refusal("This study has no pairs, so there is nothing to report.")
    questions = questions_about_you(study)
    records = read_study(study, list(questions))
    evidence = records.evidence
    context = Context(
        title=study.name,
        partial=study.state != Study.State.CLOSED,
        registration=adherence(study) if study.launched and not study.pilot_blocks else [],
        deviations=listed_deviations(study),
        notes=[
            *_change_notes(study),
            *_shortfall(study, records),
            *_model_notes(study, records),
            *_collection_notes(study),
        ],
        design=describe_study(study, records, texts_of(study).question),
        flow=_flow(study, records.trials),
        provenance={model.name: _provenance(model) for model in records.entered},
        trials=records.trials,
        free_text=tuple(f"about: {question}" for question, choices in questions.items() if not choices),
    )
    write_results(analyse(evidence), context, out)
    inputs = input_tables(evidence)
    for name, table in (inputs | {"pairs": records.pairs, "trials": records.trials}).items():
        write_csv(stamped(table, evidence), out / f"{name}.csv")
    return report_command(evidence, inputs, out)


def _main_trials(trials: pd.DataFrame) -> pd.DataFrame:
    main = trials["status"].isin([Sitting.State.WON]) & trials["kind"].isin([Pair.Kind.SCORED])
    return trials.loc[main, ["pair", "choice", "chosen"]]


def _shortfall(study: Study, records: Records) -> list[str]:
    given = _main_trials(records.trials).query("chosen != ''")["pair"].value_counts()
    missing = study.answers_per_pair - given.reindex(records.pairs["pair"], fill_value=0)
    missing, seats = missing[missing > 0], progress(study)
    if missing.empty:
        return []
    return [
        f"Short of {counted(study.answers_per_pair, 'answer')} each: {len(missing):,} of the {len(records.pairs):,} "
        f"pairs, {(missing == study.answers_per_pair).sum():,} of them with none. In all, "
        f"{counted(missing.sum(), 'answer')} and {counted(max(0, seats.seats - seats.won), 'seat')} are wanting."
    ]


def _model_notes(study: Study, records: Records) -> list[str]:
    notes = []
    for model in records.left_out:
        if model.state != Contestant.State.DONE:
            why = f"its scoring stands as “{model.get_state_display().lower()}”"
        else:
            why = "it lacks predictions for some pairs" if records.entered else "the primary model is not scored"
        notes.append(f"The model “{model.name}” is not in this report, because {why}.")
    crossed = records.evidence.audit and records.evidence.audit.predictions is not None
    for model in records.entered:
        crop, saw = model.provenance.get("crop"), model.provenance.get("saw_paired_people")
        cautions = {
            "was added after launch, so its result is exploratory": model.exploratory,
            f"saw the “{crop}” crop, while people saw “{study.crop}”": crop not in (None, study.crop),
            "was trained from random weights": model.from_scratch,
            "was trained on people who appear in the pairs": saw,
            "was fitted outside this study, so whether it trained on people in the pairs is unknown": saw is None,
            "may have seen another crop than people did": crop is None,
            "could not be cross-fitted, so its audit may use photos that it trained on": crossed and saw is None,
        }
        notes += [f"The model “{model.name}” {caution}." for caution, applies in cautions.items() if applies]
    return notes


def _change_notes(study: Study) -> list[str]:
    erasures = study.amendments.filter(kind=Amendment.Kind.ERASURE).count()
    amendments = study.amendments.count() - erasures
    notes = {
        "This is a pilot, on a sample of the main study's pairs.": study.pilot_blocks,
        f"These results changed after {counted(erasures, 'erasure')}: see the deviations below.": erasures,
        f"The study had {counted(amendments, 'amendment')} after launch: see the deviations below.": amendments,
    }
    return [note for note, applies in notes.items() if applies]


def _collection_notes(study: Study) -> list[str]:
    notes = []
    if study.sittings.filter(recruitment__route=Recruitment.Via.LINK).exists():
        notes.append(
            "People came through an open link, where the limit on blocks per person is best effort: someone who "
            "opened it afresh counts as a new participant."
        )
    if crops.dropped(study.dataset, study.crop):
        counts = crops.dropped_by_group(study.dataset, study.crop, study.group_column)
        notes.append(f"Photos left out of the pairs because no face was found in them: {counts}.")
    if count := study.dataset.left_out.count():
        notes.append(f"Left out when the dataset was imported: {counted(count, 'row')} of its table.")
    return notes


def _flow(study: Study, trials: pd.DataFrame) -> dict[str, int]:
    counts, sittings = progress(study), trials.drop_duplicates("sitting")
    excluded = sittings[sittings["status"] == Sitting.State.EXCLUDED]
    reasons = Counter(flag for flags in excluded["flags"] for flag in flags.split())
    main = _main_trials(trials)
    return {
        "Declined to take part": study.declined,
        "Participants who consented": sittings["worker"].nunique(),
        "Sittings begun": len(sittings),
        "Sittings not finished": counts.active + counts.abandoned,
        "Sittings withdrawn": counts.withdrawn,
        "Sittings excluded": counts.excluded,
        **{f"Excluded, with the flag: {FLAGS.get(flag, flag)}": count for flag, count in sorted(reasons.items())},
        "Sittings finished after their seat was filled": counts.surplus,
        "Sittings in the main figure": counts.won,
        "Sittings in the main figure with a flag": int(sittings.query("status == 'won'")["flags"].ne("").sum()),
        "Seats wanted": counts.seats,
        "No answer: pair skipped": int((main["choice"] == Answer.Choice.SKIP).sum()),
        "No answer: a photo failed to load": int((main["choice"] == Answer.Choice.UNSEEN).sum()),
    }


def _provenance(model: Contestant) -> dict[str, str]:
    def worded(fact: object) -> str:
        return "unknown" if fact is None else ("yes" if fact else "no") if isinstance(fact, bool) else str(fact)

    return {
        PROVENANCE_NAMES.get(key, key.replace("_", " ").capitalize()): worded(fact)
        for key, fact in model.provenance.items()
    }
