"""Which rows of a label table show the same person."""

import math
import re

import pandas as pd

from studies.datasets.faults import refusal

PLAINLY_A_PERSON = re.compile(
    r"(id|pid|sid|uid|identity|identifier|individual|subj|sub|model|target|actor|poser|celeb|celebrity|user|patient"
    r"|face|name|person|subject|participant)[ _.-]?(id|name|no|nr|num|number|code)?\W*"
)
PERHAPS_A_PERSON = re.compile(r"(id|name|code|number)\W*$|identity|person|subject|participant")
CODE = r"[^\W\d]+[ _-]?\d+\w*"
FEWEST_PEOPLE = 10


def likely_person_column(groups: pd.DataFrame, genders: pd.Series | None) -> str:
    """A column that may say who is in each photo, by its name or its entries, and has an entry more than once."""
    for name in sorted(groups, key=lambda name: not PLAINLY_A_PERSON.fullmatch(name)):
        entries = groups[name][groups[name] != ""]
        repeated = entries[entries.duplicated(keep=False)]
        distinct = entries.nunique()
        if repeated.empty or distinct < 2:
            continue
        one_gender_each = False
        if genders is not None and genders[repeated.index].nunique() > 1:
            if (genders[repeated.index].groupby(repeated).nunique() > 1).mean() > 0.1:
                continue
            one_gender_each = repeated.nunique() >= FEWEST_PEOPLE
        if PLAINLY_A_PERSON.fullmatch(name):
            return name
        # Sites, cameras and classes have few entries, each on many rows.
        if distinct >= max(FEWEST_PEOPLE, math.sqrt(len(entries))):
            mostly_repeated = len(repeated) >= len(entries) / 2
            if PERHAPS_A_PERSON.search(name) or (
                mostly_repeated and (one_gender_each or entries.str.fullmatch(CODE).all())
            ):
                return name
    return ""


def consecutive_people(sheet: pd.DataFrame, genders: pd.Series | None) -> pd.Series:
    if len(sheet) % 2:
        raise refusal(sheet, sheet.index[-1], "it is left over when each two consecutive rows are one person.")
    if genders is not None:
        differs = genders.iloc[1::2] != genders.iloc[::2].to_numpy()
        # A stray label is a slip. Many mean that the table was sorted or filtered.
        if differs.mean() > 0.02:
            cause = "its gender differs from the row before, so consecutive rows are not one person here."
            raise refusal(sheet, differs.idxmax(), f"{cause} Use the table with all its rows, in their first order.")
    return pd.Series([f"p{at // 2}" for at in range(len(sheet))], sheet.index)
