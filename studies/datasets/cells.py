"""What the text in a sheet's cells stands for: numbers, labels, flags and missing values."""

import unicodedata
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from studies.datasets.faults import refusal

MISSING = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n", ".", "-", "--", "–", "—", "?"}
NO_NUMBER = MISSING | {"none", "missing", "unknown", "#div/0!", "#value!", "#null!"}
PLAIN_SIGNS = str.maketrans("０１２３４５６７８９．，－＋−", "0123456789.,-+-")
YES = {"1", "1.0", "1,0", "true", "t", "yes", "y", "wahr", "vrai"}
NO = {"0", "0.0", "0,0", "false", "f", "no", "n", "falsch", "faux"}


def header_name(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace("\ufeff", "").lower().split())


def each_distinct(cells: pd.Series, change: Callable[[str], str | None]) -> pd.Series:
    codes, distinct = pd.factorize(cells)
    changed = np.array([change(cell) for cell in distinct.tolist()], dtype=object)
    return pd.Series(changed[codes], cells.index, dtype=str)


def labels(cells: pd.Series) -> pd.Series:
    """In lower case, in one spelling, and empty where missing."""
    return one_spelling(each_distinct(cells, lambda cell: "" if (label := header_name(cell)) in MISSING else label))


def spelling_key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).split()).casefold().rstrip(".")


def one_spelling(cells: pd.Series, known: Iterable[str] = ()) -> pd.Series:
    """A name typed in several ways takes its `known` spelling, or else its most usual one."""
    by_key: dict[str, str] = {}
    spellings = {name: by_key.setdefault(spelling_key(name), name) for name in [*known, *cells.value_counts().index]}
    return each_distinct(cells, spellings.get)


def flags(sheet: pd.DataFrame, column: str) -> pd.Series:
    """A column of true and false, where an empty cell or an absent column is false."""
    if column not in sheet:
        return pd.Series(False, sheet.index)
    words = each_distinct(sheet[column], str.lower)
    if (odd := ~words.isin(YES | NO | {""})).any():
        raise refusal(sheet, odd.idxmax(), f"“{column}” should be true or false, not “{words[odd.idxmax()]}”.")
    return words.isin(YES)


def numbers(
    sheet: pd.DataFrame, column: str, cells: pd.Series | None = None, faults: dict[int, str] | None = None
) -> pd.Series:
    """A column as floats, with NaN for a missing value. `cells` stands in for its text, say without units.

    Any other text is refused, or added to `faults` by its row.
    """
    text = sheet[column] if cells is None else cells
    text = text[~text.str.lower().isin(NO_NUMBER)]
    if text.str.contains(r"[^0-9.]").any() or sheet.attrs["semicolons"]:
        text = _with_decimal_points(sheet, column, text)
    valid = text.str.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
    # Python's own conversion is correctly rounded, so a value that Pairlab wrote reads back the same.
    values = text.where(valid).astype(object).astype(float)
    finite = np.isfinite(values)
    for row, cell in sheet[column].loc[values.index[~finite]].items():
        cause = f"the {column} “{cell}” is not a number"
        if faults is None:
            raise refusal(sheet, row, f"{cause}.")
        faults.setdefault(row, cause)
    return values[finite].reindex(sheet.index)


def _with_decimal_points(sheet: pd.DataFrame, column: str, text: pd.Series) -> pd.Series:
    text = text.str.translate(PLAIN_SIGNS).str.replace(r"(?<=\d)[\s'’](?=\d{3}(\D|$))", "", regex=True)
    marked = text[text.str.fullmatch(r"[+-]?\d*[.,][\d.,]*([eE][+-]?\d+)?")]
    either = marked.str.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
    marks = set(marked[~either].str.extract(r"([.,])[^.,]*$")[0])
    if either.any() and not marks:
        usual, other = ",." if sheet.attrs["semicolons"] else ".,"
        odd = marked[marked.str.contains(other, regex=False)]
        # Beside semicolons, 27.345 is a decimal unless whole hundreds suggest that it counts thousands.
        if len(odd) and (usual == "." or text.str.fullmatch(r"\d{3}").any()):
            row = odd.index[0]
            cause = f"“{other}” in the {column} “{odd[row]}” could mark decimals or thousands."
            raise refusal(sheet, row, f"{cause} Save the column with “{usual}” for decimals and no thousands mark.")
    if len(marks) == 1:
        thousands, decimal = (r"\.", ",") if marks == {","} else (",", r"\.")
        grouped = text.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}({thousands}\d{{3}})+({decimal}\d*)?")
        text = text.mask(grouped, text[grouped].str.replace(thousands, "", regex=True))
    return text.str.replace(",", ".")
