"""A study whose sittings keep failing pauses itself, before its budget goes on work that counts for nothing."""

from collections import Counter
from contextlib import suppress
from datetime import datetime
from pathlib import PurePosixPath
from typing import NamedTuple

from django.core.files.storage import default_storage
from django.db.models import Q

from studies import recruiting
from studies.models import IMPOSSIBLE, Payment, Place, Recruitment, Sitting, Study, picture_name
from studies.participation.quality import FLAGS
from studies.recruiting.pausing import pause_because

FIRST = 5
LATEST, FAILED_OF_LATEST = 12, 10  # If a fifth of people fail by chance, this many do so once in 200,000 looks.
SITTINGS_READ = 200
NO_SITTING, WITHDREW = "no-sitting", "withdrew"
CAUSES = FLAGS | {NO_SITTING: "was handed in with no finished sitting", WITHDREW: "was withdrawn once finished"}


class Outcome(NamedTuple):
    """A piece of finished work. It failed if it has causes."""

    at: datetime
    causes: list[str]
    network: str = ""


def pause_if_failing(study: Study) -> None:
    """Call it outside any transaction that holds a sitting. The next sync halts the marketplace's postings."""
    recruitment = recruiting.current(study)
    since = recruitment.resumed_at or recruitment.confirmed_at
    if not since or study.state != Study.State.COLLECTING:
        return
    outcomes = _outcomes(study, since)
    if not _keep_failing(outcomes):
        return
    if not (missing := missing_pictures(study)):
        outcomes = _not_one_visitors(outcomes, recruitment)
        if not _keep_failing(outcomes):
            return
    pause_because(study, _explained(outcomes[:LATEST], missing))


def missing_pictures(study: Study) -> str:
    """A sentence on the study's pictures that are not in the store, if any."""
    digests = {digest for pair in study.pairs.values_list("photo_a__digest", "photo_b__digest") for digest in pair}
    pictures = {condition.picture for condition in study.all_conditions}
    names = {picture_name(study.dataset_id, digest, picture) for digest in digests for picture in pictures}
    missing = set(names)
    # One listing of each folder, since S3 would take a request for each file.
    for folder in {str(PurePosixPath(name).parent) for name in names}:
        with suppress(FileNotFoundError):
            missing -= {f"{folder}/{file}" for file in default_storage.listdir(folder)[1]}
    if not missing:
        return ""
    remedy = "Put them back from a backup" if study.launched else "Wait for any cropping, or put them back"
    return f"{len(missing):,} of its {len(names):,} photo files are not in the store, such as {min(missing)}. {remedy}."


def _outcomes(study: Study, since: datetime) -> list[Outcome]:
    """Latest first."""
    # Anyone can make up a marketplace's ids, but they hold no place there and cost nothing.
    placed = Place.objects.filter(batch__recruitment__study=study).values("worker_id")
    real = Q(place_id="") | Q(participant__worker_id__in=placed)
    finished = study.sittings.filter(real, finished_at__gt=since).order_by("-finished_at")[:SITTINGS_READ]
    outcomes = []
    for at, state, causes, network in finished.values_list("finished_at", "state", "excluded_by", "address_hash"):
        if state == Sitting.State.WITHDRAWN and not causes:
            causes = [WITHDREW]
        outcomes.append(Outcome(at or since, causes, network))
    empty = Payment.objects.filter(
        recruitment__study=study, state=Payment.State.HELD, kind=Payment.Kind.REWARD, sitting=None, created_at__gt=since
    )
    outcomes += [Outcome(at, [NO_SITTING]) for at in empty.values_list("created_at", flat=True)]
    return sorted(outcomes, reverse=True)


def _keep_failing(outcomes: list[Outcome]) -> bool:
    latest = outcomes[:LATEST]
    failed = sum(bool(outcome.causes) for outcome in latest)
    return failed >= FAILED_OF_LATEST or FIRST <= failed == len(latest)


def _not_one_visitors(outcomes: list[Outcome], recruitment: Recruitment) -> list[Outcome]:
    """A failure that costs nothing counts once for each network, so that one script cannot shut a study."""
    rewarded = recruitment.reward or recruitment.study.credit or recruitment.route == Recruitment.Via.SONA
    kept, networks = [], set()
    for outcome in outcomes:
        # Held pay is not spent, but a marketplace's place is.
        costs = rewarded and (recruitment.endpoint or IMPOSSIBLE not in outcome.causes)
        if outcome.causes and not costs:
            if outcome.network in networks:
                continue
            networks.add(outcome.network)
        kept.append(outcome)
    return kept


def _explained(latest: list[Outcome], missing: str) -> str:
    failed = [outcome for outcome in latest if outcome.causes]
    counts = Counter(cause for outcome in failed for cause in outcome.causes)
    causes = "; ".join(f"{CAUSES.get(cause, cause)} ({count})" for cause, count in counts.most_common(3))
    advice = missing or "Preview the task, run `pairlab doctor`, and consider where its participants are coming from."
    return (
        f"Pairlab paused the study, because {len(failed)} of its latest {len(latest)} sittings could not be used: "
        f"{causes}. {advice} Then resume it."
    )
