from collections.abc import Iterable, Sequence
from typing import Any


def bin_label(edges: Iterable[Any]) -> str:
    return " to ".join(f"{edge:g}" for edge in edges)


def cell_grid(cells: Iterable[Sequence[Any]]) -> dict[str, Any]:
    """Lay out (category, bin_low, bin_high, content) with a row for each bin and a column for each category."""
    content = {(category, (low, high)): what for category, low, high, what in cells}
    categories, bins = (sorted({key[part] for key in content}) for part in (0, 1))
    rows = [{"label": bin_label(edges), "cells": [content.get((name, edges)) for name in categories]} for edges in bins]
    return {"categories": categories, "rows": rows}
