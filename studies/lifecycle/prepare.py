"""Take a study from draft to ready: folds, pairs and seats."""

import numpy as np
import pandas as pd
from django.db import transaction

from studies.design.bins import Bins
from studies.design.blocks import block_count
from studies.design.candidates import with_match
from studies.design.easy import practice_and_catch_pairs
from studies.design.folds import assign_folds, with_labels
from studies.design.matched import audit_folds, matched_pairs
from studies.design.own import folds_around, place_pairs
from studies.design.pairs import build_pairs, capacity
from studies.errors import Refusal
from studies.lifecycle.own_pairs import listed_pairs
from studies.models import Action, Allocation, Pair, Study
from studies.models.sql import insert_rows
from studies.participation.dealing import deal_seats
from studies.participation.progress import refresh_tally
from studies.scoring import control as scoring
from studies.scoring import crops

PAIR_COLUMNS = ["study_id", "kind", "number", "category", "bin_low", "bin_high", "photo_a_id", "photo_b_id"]


def study_items(study: Study) -> pd.DataFrame:
    """The dataset's photos by id: item, person, value, split, pairable, group and audit_group."""
    columns = {"group": study.group_column, "audit_group": study.audit_group.strip().lower()}
    for column in filter(None, columns.values()):
        if column not in study.dataset.group_columns:
            others = ", ".join(study.dataset.group_columns) or "none"
            raise Refusal(f"The dataset has no group column “{column}”. Its group columns are: {others}.")
    fields = ["id", "item", "person", "value", "split", "pairable", "digest", "groups"]
    items = pd.DataFrame(list(study.dataset.photos.values_list(*fields)), columns=fields).set_index("id")
    items["pairable"] &= ~items.pop("digest").isin(crops.dropped_in(study))
    groups = pd.DataFrame(items.pop("groups").tolist(), items.index, study.dataset.group_columns).fillna("")
    items = items.assign(**{name: groups[column] if column else "" for name, column in columns.items()})
    return with_match(items, groups, study.match, study.group_column)


def pairable_items(study: Study) -> pd.DataFrame:
    """The photos that scored pairs may show, with their folds."""
    items, _ = _set_aside(study, study_items(study))
    return with_labels(items[items["pairable"]], study.labels)


def cell_capacity(study: Study) -> pd.DataFrame:
    """The most pairs that each cell could hold, were the study prepared as it stands."""
    return capacity(pairable_items(study), Bins.parse(study.bins))


def prepare(study: Study) -> None:
    """Build the design and start scoring. A study that is past its draft is left as it is."""
    study.refresh_from_db()
    if study.state != Study.State.DRAFT:
        return
    designed = study.settings()
    crops.require_possible(study)
    if crops.hides_part(study):
        crops.wait_for_all(study)  # A photo with no face found has no such picture, and is in no pair.
    items, easy = _set_aside(study, study_items(study))
    pairable, bins = with_labels(items[items["pairable"]], study.labels), Bins.parse(study.bins)
    if study.file:
        scored = place_pairs(pairable, listed_pairs(study), bins, study.seed)
    else:
        scored = build_pairs(pairable, bins, study.per_cell, study.seed)
    if 0 < (sample := study.pilot_blocks * study.block_size) < len(scored):
        scored = scored.iloc[np.arange(sample) * len(scored) // sample]  # Spread over the cells.
    audit, audit_fold = _audit(study, items, scored)
    pairs = {
        Pair.Kind.SCORED: scored,
        Pair.Kind.AUDIT: audit,
        Pair.Kind.PRACTICE: easy[: study.practice_trials],
        Pair.Kind.CATCH: easy[study.practice_trials :],
    }
    with transaction.atomic():
        if not study.move(Study.State.READY):
            return
        if study.settings() != designed:
            raise Refusal("The settings changed while the pairs were being built. Build them again.")
        folds = zip(items.index.tolist(), items["fold"].tolist(), audit_fold, strict=True)
        insert_rows(Allocation, ["study_id", "photo_id", "fold", "audit_fold"], ((study.pk, *row) for row in folds))
        photo_ids = dict(zip(items["item"].tolist(), items.index.tolist(), strict=True))
        for kind, frame in pairs.items():
            _save_pairs(study, kind, frame, photo_ids)
        deal_seats(study)
    refresh_tally(study)
    if study.pilot_blocks:
        crops.request_all(study)  # No model is scored: a pilot must not preview the result.
    else:
        scoring.start(study)


@transaction.atomic
def reopen(study: Study, cause: str = "") -> None:
    """Return a study that has not launched to its draft, dropping its pairs."""
    if not study.move(Study.State.DRAFT) and study.launched:
        raise Refusal("This study has launched, so its design is frozen. Copy it to try another.")
    if cause:
        Action.log("study", study, f"Returned to draft, because {cause}")
    scoring.reset(study)
    for rows in (study.seats, study.pairs, study.allocations):
        rows.all().delete()
    refresh_tally(study)


def _set_aside(study: Study, items: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Add folds, choose the easy pairs, and mark their people as not pairable."""
    spare = items["pairable"]
    if study.file:
        own = listed_pairs(study)
        items = items.assign(fold=folds_around(items, own, seed=study.seed, split=study.split))
        spare = spare & ~items["person"].isin(_people_in(own, items))
    else:
        items = items.assign(fold=assign_folds(items, seed=study.seed, split=study.split))
    catches = _catch_pairs_needed(study, items)
    if not study.practice_trials + catches:
        return items, pd.DataFrame(columns=["item_a", "item_b"])
    easy = practice_and_catch_pairs(items[spare], study.practice_trials, catches, study.seed)
    return items.assign(pairable=items["pairable"] & ~items["person"].isin(_people_in(easy, items))), easy


def _catch_pairs_needed(study: Study, items: pd.DataFrame) -> int:
    if study.catch_kind != Study.CatchKind.FACES:
        return 0
    if study.blocks_per_person == 1:
        return study.catch_trials
    # Someone who takes several blocks must not meet a catch pair twice, so each block has its own.
    groups = with_labels(items, study.labels)["group"].nunique()
    cells = groups * (groups + 1) // 2 * len(Bins.parse(study.bins).intervals)
    pairs = len(listed_pairs(study)) if study.file else cells * study.per_cell
    if study.audit_people:
        pairs += study.audit_pairs * (items["audit_group"].nunique() - 1)
    return study.catch_trials * block_count(pairs, study.block_size)


def _people_in(pairs: pd.DataFrame, items: pd.DataFrame) -> pd.Series:
    return items.loc[items["item"].isin(pairs.stack()), "person"]


def _audit(study: Study, items: pd.DataFrame, scored: pd.DataFrame) -> tuple[pd.DataFrame, list[int | None]]:
    """The audit's pairs, and each photo's audit fold."""
    if not study.audit_group or study.pilot_blocks:
        return scored[:0], [None] * len(items)
    items = items.assign(group=items["audit_group"])
    folds = audit_folds(items, study.audit_pairs, study.seed)
    usable = items if folds is None else items.assign(fold=folds)
    taken = scored if study.audit_people else None
    pairs = matched_pairs(usable[usable["pairable"]], study.audit_pairs, study.seed, taken=taken)
    return pairs, [None] * len(items) if folds is None else folds.tolist()


def _save_pairs(study: Study, kind: Pair.Kind, pairs: pd.DataFrame, photo_ids: dict[str, int]) -> None:
    rows = (
        (
            study.pk, kind.value, number, pair.get("category", ""), pair.get("bin_low"), pair.get("bin_high"),
            photo_ids[pair["item_a"]], photo_ids[pair["item_b"]],
        )
        for number, pair in enumerate(pairs.to_dict("records"), 1)
    )  # fmt: skip
    insert_rows(Pair, PAIR_COLUMNS, rows)
