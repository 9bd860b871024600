"""Bring a dataset's summary up to date after a correction or an erasure."""

import pandas as pd

from studies.datasets.summary import summarise
from studies.datasets.table import Table
from studies.models import Dataset

OF_THE_IMPORT = ("file", "columns", "unkept_columns", "default_group", "notes")


def refresh_summary(dataset: Dataset) -> None:
    fields = ["item", "person", "value", "split", "minor", "groups"]
    rows = pd.DataFrame(list(dataset.photos.values_list(*fields)), columns=fields)
    figures = {"photos": 0, "people": 0}
    if len(rows):
        groups = pd.DataFrame(rows["groups"].tolist(), columns=dataset.group_columns).fillna("")
        table = Table(
            file="",
            rows=rows,
            groups=groups,
            minors=rows["minor"],
            has_people=dataset.has_people,
            has_split=dataset.has_split,
            left_out=rows[:0],
            columns={},
            notes=[],
        )
        figures = summarise(table, groups)
    kept = {key: value for key, value in dataset.summary.items() if key in OF_THE_IMPORT}
    dataset.summary = figures | kept | {"left_out": dataset.left_out.count()}
    dataset.save(update_fields=["summary"])
