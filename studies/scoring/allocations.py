"""What scoring needs to know of a study."""

import hashlib

import pandas as pd

from studies.design.folds import TRAINING_ONLY
from studies.models import Pair, Study

COLUMNS = {
    "photo": "photo",
    "item": "photo__item",
    "person": "photo__person",
    "value": "photo__value",
    "digest": "photo__digest",
    "fold": "fold",
    "audit_fold": "audit_fold",
}


def rows_of(study: Study) -> pd.DataFrame:
    """The study's photos by id, in the order of their names so that the table's order cannot matter."""
    rows = pd.DataFrame(list(study.allocations.values_list(*COLUMNS.values())), columns=list(COLUMNS))
    pairs = study.pairs.filter(kind=Pair.Kind.SCORED).values_list("photo_a", "photo_b")
    rows["paired"] = rows["photo"].isin({photo for pair in pairs for photo in pair})
    rows["audit_fold"] = rows["audit_fold"].astype(float).fillna(TRAINING_ONLY).astype(int)
    return rows.sort_values("item").set_index("photo")


def is_learned_from(rows: pd.DataFrame, photo_id: int) -> bool:
    """A photo trains the model of every fold but its own."""
    for column in ("fold", "audit_fold"):
        predicted_folds = set(rows[column]) - {TRAINING_ONLY}
        if predicted_folds - {rows.loc[photo_id, column]}:
            return True
    return False


def fingerprint(study: Study, rows: pd.DataFrame) -> str:
    """Changes whenever the study's predictions or their provenance would."""
    settings = repr((" ".join(each.picture for each in study.all_conditions), study.seed, study.split)).encode()
    return hashlib.sha256(settings + rows.to_csv().encode()).hexdigest()
