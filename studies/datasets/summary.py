"""What a dataset's page shows, worked out once so that the page costs the same at any size."""

from typing import Any

import numpy as np
import pandas as pd

from studies.datasets.table import Table, default_group

BARS = 24
MAX_LABELS_SHOWN = 12


def summarise(table: Table, groups: pd.DataFrame) -> dict[str, Any]:
    rows = table.rows
    edges = np.histogram_bin_edges(rows["value"], BARS)

    def spread(label: str, values: pd.Series) -> dict[str, Any]:
        low, median, high = values.quantile([0, 0.5, 1]).tolist()
        counts = np.histogram(values, edges)[0]
        bars = np.ceil(100 * counts / counts.max()).astype(int).tolist()
        return {
            "label": label,
            "photos": len(values),
            "low": low,
            "median": median,
            "high": high,
            "bars": bars,
        }

    shown = sorted(groups.columns[groups.nunique() <= MAX_LABELS_SHOWN], key=lambda name: name not in ("gender", "sex"))
    sides = rows.groupby("person")["split"].nunique()
    return {
        "file": table.file,
        "photos": len(rows),
        "people": len(sides),
        "test_photos": int((rows["split"] == "test").sum()),
        "people_on_both_sides": int((sides > 1).sum()),
        "minors": int(table.minors.sum()),
        "left_out": len(table.left_out),
        "columns": list(table.columns.items()),
        "unkept_columns": [name for name in table.groups if name not in groups],
        "default_group": default_group(groups.columns, table.columns),
        "notes": table.notes,
        "overall": spread("everyone", rows["value"]),
        "spreads": [
            {"column": name, "labels": [spread(*group) for group in rows["value"].groupby(groups[name])]}
            for name in shown
        ],
    }
