"""Who took part in a study, on what screens, and where its photos came from."""

from collections import Counter

import pandas as pd

from studies.models import Answer, Pair, Sitting, Study
from studies.participation.progress import progress
from studies.participation.quality import FLAGS
from studies.participation.texts import questions_about_you
from studies.phrases import counted, listed
from studies.reports.numbers import number
from studies.reports.records import Records
from studies.reports.trials import about


def main_trials(records: Records) -> pd.DataFrame:
    trials = records.trials
    main = trials["status"].isin([Sitting.State.WON]) & trials["kind"].isin([Pair.Kind.SCORED])
    columns = ["pair", "condition", "choice", "chosen", "device", "shown_px", "exposed_ms", "higher_side"]
    return trials.loc[main, columns]


def participants(study: Study, records: Records) -> pd.DataFrame:
    """Counts by question, answer and condition. Free text is left out, since it might name someone."""
    people = records.sittings[records.sittings["status"] == Sitting.State.WON].drop_duplicates(["worker", "condition"])
    asked = {question: about(question) for question, choices in questions_about_you(study).items() if choices}
    rows = []
    for question, column in (asked | {"Device": "device"}).items():
        given = people[column].fillna("").replace("", "not given")
        for (answer, condition), count in people.groupby([given, "condition"]).size().items():
            rows.append({"question": question, "answer": answer, "condition": condition, "count": count})
    table = pd.DataFrame(rows, columns=["question", "answer", "condition", "count"])
    return table.sort_values("condition", key=pd.Index(records.evidence.conditions).get_indexer, kind="stable")


def _span(values: pd.Series, unit: str) -> str:
    middle, low, high = (number(value, 0) for value in values.agg(["median", "min", "max"]))
    return f"{middle} {unit}" if low == high else f"{middle} {unit} ({low} to {high})"


def _screens(records: Records) -> list[str]:
    trials = main_trials(records).query("chosen != ''")
    sized, timed = trials[trials["shown_px"] > 0], trials.dropna(subset="exposed_ms")
    sizes = [
        f"{_span(rows['shown_px'], 'px')} on {device or 'unknown device'}s" for device, rows in sized.groupby("device")
    ]
    times = [
        _span(rows["exposed_ms"].astype(float), "ms") + (f" in “{condition}”" if condition else "")
        for condition, rows in timed.groupby("condition")
    ]
    sentences = {
        f"The median size of a photo on screen, along its longer side in CSS pixels, was {listed(sizes)}.": sizes,
        f"The median exposure, as the browser measured it, was {listed(times)}.": times,
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def _given_up(study: Study, records: Records) -> list[str]:
    """Practice and catch trials take their people from the ends of the range, which the scored pairs then lack."""
    items, trait = records.evidence.items, study.dataset.trait_label
    shown = items[items["person"].isin([*records.unscored["person_a"], *records.unscored["person_b"]])]
    if shown.empty:
        return []
    people = (
        counted(shown["person"].nunique(), "person", "people")
        if study.dataset.has_people
        else counted(len(shown), "photo")
    )
    uses = listed(sorted(set(records.unscored["kind"]), reverse=True))
    if (shown["split"] == "train").all():
        return [f"The {uses} trials showed {people} from the training rows, which cost the pairs nothing."]
    could = items.loc[items["split"] != "train", "value"]
    rest = could.drop(shown.index, errors="ignore")
    return [
        f"The {uses} trials took {people} from the ends of the range. That left {trait} from {number(rest.min())} to "
        f"{number(rest.max())} for the pairs, of {number(could.min())} to {number(could.max())}."
    ]


def paragraphs(study: Study, records: Records) -> list[str]:
    won = records.sittings[records.sittings["status"] == Sitting.State.WON]
    people = [
        f"The main figure has {counted(len(won), 'sitting')} by {counted(won['worker'].nunique(), 'participant')}."
    ]
    basis = f"The basis for using the photos, as the researcher stated it: {study.dataset.basis.strip().rstrip('.')}."
    photos = [*([basis] if study.dataset.basis else []), *_given_up(study, records)]
    return [" ".join(sentences) for sentences in (people + _screens(records), photos) if sentences]


def flow(study: Study, records: Records) -> dict[str, int]:
    counts, sittings, main = progress(study), records.sittings, main_trials(records)
    excluded = sittings[sittings["status"] == Sitting.State.EXCLUDED]
    reasons = Counter(flag for flags in excluded["excluded_by"] for flag in flags.split())
    return {
        "Declined to take part": study.declined,
        "Participants who consented": sittings["worker"].nunique(),
        "Sittings begun": len(sittings),
        "Sittings not finished": counts.active + counts.abandoned,
        "Sittings withdrawn": counts.withdrawn,
        "Sittings erased": counts.erased,
        "Sittings awaiting the marketplace’s word": counts.pending,
        "Sittings excluded": counts.excluded,
        **{f"Excluded, with the flag: {FLAGS.get(flag, flag)}": count for flag, count in sorted(reasons.items())},
        "Sittings finished after their seat was filled": counts.surplus,
        "Sittings in the main figure": counts.won,
        "Sittings in the main figure with a flag": int(sittings.query("status == 'won'")["flags"].ne("").sum()),
        "Seats wanted": counts.seats,
        "No answer: pair skipped": int((main["choice"] == Answer.Choice.SKIP).sum()),
        "No answer: a photo failed to load": int((main["choice"] == Answer.Choice.UNSEEN).sum()),
    }
