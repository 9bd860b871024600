import csv
import io
import tracemalloc
import zipfile

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from studies.datasets import limits
from studies.datasets.cells import numbers
from studies.datasets.sheets import read_sheet
from studies.datasets.table import read_table
from studies.errors import Refusal
from studies.spreadsheets import write_csv

HEADER = ["file", "person", "bmi", "gender"]
ROWS = [
    ["José.jpg", "007", "24.5", "female"],
    ["Müller.jpg", "07", "31.25", "male"],
    ["c.jpg", "009", "NA", "male"],
    ["São João.jpg", "010", "19", "nonbinary"],
]


def text_of(rows, separator=",", ending="\n", **dialect):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, lineterminator=ending, **dialect).writerows(rows)
    return out.getvalue()


def assert_is_the_clean_table(path):
    table = read_table(path)
    assert table.rows.to_numpy().tolist() == [
        ["José.jpg", "007", 24.5, ""],
        ["Müller.jpg", "07", 31.25, ""],
        ["São João.jpg", "010", 19, ""],
    ]
    assert table.groups.to_dict("list") == {"gender": ["female", "male", "nonbinary"]}
    assert table.left_out["item"].tolist() == ["c.jpg"]


LAYOUTS = {
    "plain": [HEADER, *ROWS],
    "title": [["Lab data, spring"], [], HEADER, *ROWS],
    "empty rows": [[], HEADER, ROWS[0], ["", "", "", ""], [], *ROWS[1:], [], []],
    "spaces": [[f" {cell}\xa0" for cell in row] for row in [HEADER, *ROWS]],
    "capitals": [["File", "PERSON", "BMI", "Gender"], *([*row[:3], row[3].title()] for row in ROWS)],
    "initials": [HEADER, [*ROWS[0][:3], "F"], [*ROWS[1][:3], "m"], *ROWS[2:]],
    "fenced": [["```csv"], HEADER, *ROWS, ["```"]],
    "full width": [HEADER, [*ROWS[0][:2], "２４．５", "female"], *ROWS[1:]],
    "index": [["", *HEADER], *([str(at), *row] for at, row in enumerate(ROWS))],
    "pandas index": [["Unnamed: 0", *HEADER], *([str(at), *row] for at, row in enumerate(ROWS))],
    "trailing separator": [HEADER, *([*row, ""] for row in ROWS)],
    "header again": [HEADER, *ROWS[:2], HEADER, *ROWS[2:]],
    "decimal commas": [HEADER, *([*row[:2], row[2].replace(".", ","), row[3]] for row in ROWS)],
}


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_give_the_clean_table(tmp_path, layout, separator):
    (tmp_path / "t.csv").write_text(text_of(LAYOUTS[layout], separator), "utf-8")
    assert_is_the_clean_table(tmp_path / "t.csv")


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_encodings_give_the_clean_table(tmp_path, encoding, ending):
    (tmp_path / "t.txt").write_bytes(text_of([HEADER, *ROWS], ";", ending).rstrip().encode(encoding))
    assert_is_the_clean_table(tmp_path / "t.txt")


@pytest.mark.parametrize(
    ("encoding", "label"), [("cp1250", "mężczyzna"), ("cp1251", "мужской"), ("cp1252", "männlich")]
)
def test_other_windows_encodings_keep_their_letters(tmp_path, encoding, label):
    rows = [HEADER, *([f"{at}.jpg", at, 20 + at, label] for at in range(30))]
    (tmp_path / "t.csv").write_bytes(text_of(rows).encode(encoding))
    assert set(read_table(tmp_path / "t.csv").groups["gender"]) == {label}


@pytest.mark.parametrize("layout", [layout for layout in LAYOUTS if layout != "fenced"])
def test_workbooks_give_the_clean_table_from_whichever_sheet_holds_it(tmp_path, layout):
    book = openpyxl.Workbook()
    book.active.append(["About this file", "see the next sheet"])
    data = book.create_sheet("data")
    for row in LAYOUTS[layout]:
        data.append([float(cell) if cell in ("24.5", "31.25", "19") else cell for cell in row])
    book.create_sheet("empty")
    book.save(tmp_path / "t.XLSX")
    assert_is_the_clean_table(tmp_path / "t.XLSX")


def column(tmp_path, cells, separator):
    (tmp_path / "t.csv").write_text(text_of([["item", "x"], *enumerate(cells)], separator), "utf-8")
    return numbers(read_sheet(tmp_path / "t.csv", ["item", "x"]), "x").tolist()


@pytest.mark.parametrize(
    ("cells", "separator", "values"),
    [
        (["1.234", "567"], ",", [1.234, 567]),
        (["27,345", "30"], ";", [27.345, 30]),
        (["27.345", "30"], ";", [27.345, 30]),
        (["27,345", "30,5"], ",", [27.345, 30.5]),
        (["1.234,5", "2.000", "3,5"], ";", [1234.5, 2000, 3.5]),
        (["1,234.5", "2,000"], ",", [1234.5, 2000]),
        (["24,5", "31.25"], ";", [24.5, 31.25]),
        (["1 234,5", "−2", "+1e2"], ";", [1234.5, -2, 100]),
    ],
)
def test_numbers_follow_their_column(tmp_path, cells, separator, values):
    assert column(tmp_path, cells, separator) == values


@pytest.mark.parametrize(
    ("cells", "separator", "cause"),
    [
        (["567", "1,234"], ",", "decimals or thousands"),
        (["567", "1.234"], ";", "decimals or thousands"),
        (["1", "tall"], ",", "“tall” is not a number"),
        (["1", "1e999"], ",", "not a number"),
        (["1", "1.2.3"], ",", "not a number"),
    ],
)
def test_unclear_numbers_are_refused_by_row(tmp_path, cells, separator, cause):
    with pytest.raises(Refusal, match=f"t.csv, row 3: .*{cause}"):
        column(tmp_path, cells, separator)


@given(
    st.lists(
        st.tuples(
            st.text("ab=+-@'\",;é ", min_size=1).map(str.strip).filter(bool),
            st.floats(allow_nan=False, allow_infinity=False),
        ),
        min_size=1,
    )
)
def test_exports_read_back_exactly(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("export") / "t.csv"
    write_csv(pd.DataFrame(rows, columns=["item", "x"]), path)
    sheet = read_sheet(path, ["item", "x"])
    assert list(zip(sheet["item"], numbers(sheet, "x"), strict=True)) == rows


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "t.csv is empty"),
        ("t.csv", b"title\n\nfile,bmi\na.jpg,24,5\n", "row 4: it has 3 cells under 2"),
        ("t.csv", b"file,bmi,BMI\na.jpg,1,2\n", "row 1: two columns are named “bmi”"),
        ("t.csv", b'file,bmi,note\na.jpg,20,x\nb.jpg,21,"tall\nc.jpg,22,y\n', "row 3: a quote"),
        ("t.csv", b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "is not text"),
        ("t.xlsx", b"file,bmi\n", "cannot be read as a table"),
    ],
)
def test_broken_files_are_refused_with_their_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(Refusal, match=message):
        read_sheet(tmp_path / name, ["file", "bmi"])


def test_limits_refuse_long_tables_and_inflating_workbooks(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 3)
    (tmp_path / "t.csv").write_text(text_of([HEADER, *ROWS[:3]]), "utf-8")
    assert len(read_sheet(tmp_path / "t.csv", HEADER)) == 3
    (tmp_path / "t.csv").write_text(text_of([HEADER, *ROWS]), "utf-8")
    with pytest.raises(Refusal, match="limit of 3 rows"):
        read_sheet(tmp_path / "t.csv", HEADER)

    monkeypatch.setattr(limits, "MAX_BYTES", 2**20)
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", " " * 2**21)
    with pytest.raises(Refusal, match="limit of 1 MB"):
        read_sheet(tmp_path / "t.xlsx", HEADER)


def test_a_stray_cell_in_the_far_corner_is_refused_unread(tmp_path):
    book = openpyxl.Workbook()
    for row in [HEADER, *ROWS]:
        book.active.append(row)
    book.active["XFD1048576"] = "x"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(Refusal, match="XFD1048576"):
        read_sheet(tmp_path / "t.xlsx", HEADER)


def workbook(path, hidden=(), **pages):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in pages.items():
        page = book.create_sheet(name)
        page.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            page.append(row)
    book.active = len(pages) - 1
    book.save(path)
    return path


def test_a_sheet_is_named_and_never_guessed(tmp_path):
    pages = {"Draft": [["file", "bmi", "person"], ["a", 99, "p"]], "Final": [[], ["", "file", "bmi"], ["", "a", 20]]}
    path = workbook(tmp_path / "t.xlsx", **pages)
    with pytest.raises(Refusal, match=r"several sheets that could be meant: “Draft” and “Final”.*--sheet"):
        read_table(path)
    with pytest.raises(Refusal, match="no sheet “Last”"):
        read_table(path, sheet="Last")
    assert read_table(path, sheet="final").rows["value"].to_dict() == {3: 20}

    table = read_table(workbook(path, hidden=["Draft"], **pages))
    assert (table.rows["value"].tolist(), table.notes) == ([20], ["t.xlsx is read from its sheet “Final”."])
    with pytest.raises(Refusal, match="only on a hidden sheet: “Draft”"):
        read_table(workbook(path, hidden=["Draft"], Draft=pages["Draft"], Notes=[["Hello"]]))


@pytest.mark.parametrize(("repeats", "width", "corner"), [(1_000_000, 90, "CM1000001"), (900_000, 9, "J900001")])
def test_a_distant_cell_in_an_ods_is_refused_unread(tmp_path, repeats, width, corner):
    content = f"""<s xmlns:t="urn:oasis:names:tc:opendocument:xmlns:table:1.0"><t:table>
        <t:table-row t:number-rows-repeated="{repeats}"><t:table-cell/></t:table-row>
        <t:table-row><t:table-cell t:number-columns-repeated="{width}"/><t:table-cell><p>x</p></t:table-cell>
        <t:table-cell t:number-columns-repeated="999"/></t:table-row></t:table></s>"""
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr("content.xml", content)
    with pytest.raises(Refusal, match=f"reaches to cell {corner}"):
        read_sheet(tmp_path / "t.ods", HEADER)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.jpg,20,male\nb.jpg,21,female\n", "no row of column names: it begins with “a.jpg, 20, male”"),
        ("s1;20,5\ns2;21\n", "no row of column names"),
        ("a.jpg 20\nb.jpg 21\n", "no row of column names.*Spaces do not separate cells"),
        ("file bmi\na.jpg 20\n", "^Spaces do not separate cells"),
    ],
)
def test_a_table_with_no_header_or_separator_is_told_so(tmp_path, text, cause):
    (tmp_path / "t.txt").write_text(text)
    with pytest.raises(Refusal, match=cause):
        read_table(tmp_path / "t.txt")


def test_a_long_table_is_refused_without_being_held(tmp_path):
    (tmp_path / "t.csv").write_text("file,bmi\n" + "a.jpg,20\n" * 20_000)
    tracemalloc.start()
    try:
        with pytest.raises(Refusal, match="limit of 10,000 rows"):
            read_sheet(tmp_path / "t.csv", HEADER, max_rows=10_000)
        assert tracemalloc.get_traced_memory()[1] < 100_000
    finally:
        tracemalloc.stop()
