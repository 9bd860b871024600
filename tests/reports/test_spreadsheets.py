import csv

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from studies.datasets.cells import numbers
from studies.datasets.sheets import read_sheet
from studies.spreadsheets import write_csv

TEXT = st.text("'\"=+-@,; aé", min_size=1).map(str.strip).filter(bool)


@given(st.lists(st.tuples(TEXT, st.floats(allow_nan=False, allow_infinity=False)), min_size=1))
def test_no_cell_is_a_formula_and_all_read_back_unchanged(tmp_path_factory, rows):
    path, frame = tmp_path_factory.mktemp("csv") / "t.csv", pd.DataFrame(rows, columns=["item", "value"])
    write_csv(frame, path)
    with path.open(encoding="utf-8", newline="") as file:
        assert not [row for row in csv.reader(file) if row[0][0] in "=+-@"]
    sheet = read_sheet(path, ["item", "value"])
    assert list(zip(sheet["item"], numbers(sheet, "value"), strict=True)) == rows
