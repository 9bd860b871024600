"""FairFace and UTKFace as they are published, turned into label tables."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from studies.datasets.sheets import read_sheet, require
from studies.datasets.sources import open_source
from studies.errors import Refusal

FAIRFACE_FILES = {"train": "fairface_label_train.csv", "test": "fairface_label_val.csv"}
FAIRFACE_COLUMNS = ["file", "age", "gender", "race"]
UTKFACE_NAME = re.compile(r"(?:^|[/\\])(?P<age>\d+)_(?P<gender>[01])_(?P<race>[0-4])_[^/\\]*$")
UTKFACE_CODES = {"gender": ["male", "female"], "race": ["white", "black", "asian", "indian", "others"]}


def fairface(photos: Path) -> pd.DataFrame:
    """Its two label files lie in the photos' folder or beside it. Its `val` photos are the test photos."""
    sheets = []
    for side, name in FAIRFACE_FILES.items():
        if not (found := [path for path in (photos / name, photos.parent / name) if path.is_file()]):
            raise Refusal(f"FairFace's {name} is neither in {photos} nor beside it.")
        sheet = read_sheet(found[0], FAIRFACE_COLUMNS)
        sheets.append(sheet[[require(sheet, column) for column in FAIRFACE_COLUMNS]].assign(split=side))
    return pd.concat(sheets)


def utkface(photos: Path) -> pd.DataFrame:
    """A few published names lack a field. Those photos have no labels, and a benchmark counts them as such."""
    with open_source(photos) as source:
        files = pd.Series(source.photos(), dtype=str)
    table = files.str.extract(UTKFACE_NAME).assign(file=files)
    if table["age"].isna().all():
        raise Refusal(f"{photos} has no photo named as UTKFace names them: AGE_GENDER_RACE_DATE.jpg.")
    for column, labels in UTKFACE_CODES.items():
        table[column] = table[column].map({str(code): label for code, label in enumerate(labels)})
    return table


FORMATS = {"fairface": fairface, "utkface": utkface}


@contextmanager
def table_of(collection: str, photos: Path) -> Iterator[Path]:
    if collection not in FORMATS:
        raise Refusal(f"A dataset's format is {' or '.join(FORMATS)}, not “{collection}”.")
    with TemporaryDirectory() as folder:
        FORMATS[collection](photos).to_csv(path := Path(folder, f"{collection}.csv"), index=False)
        yield path
