"""Who is known to be under 18."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from studies.models import Dataset, Photo

ADULT_AGE = 18
USUAL_NAME = re.compile(r"age(\W*|_)(in )?(years|yrs|y|group|range)?\W*")
# Headers are in lower case by now, so RealAge has no edge to find but the word before it.
AGE_WORD = re.compile(
    r"(?<![^\W\d_])(real|true|actual|apparent|perceived|estimated|mean|subject|model|face|photo)?"
    r"(age(?!n[tcd])|(âge|alter|edad|età|idade|leeftijd|wiek|возраст|years[ _]old)(?![^\W\d_]))|年龄|年齢"
)
# About ages, or another person's, but not the age of the person pictured.
NOT_THEIR_AGE = re.compile(
    r"(?<![^\W\d_])(age)?(sd|std|stdev|se|sem|var|variance|err|error|diff|gap|count|n|z|conf|confidence|prob|score"
    r"|bin|class|code|id|idx|index|rater|raters|annotator|onset|known|verified)(?![^\W\d_])"
)
CHILD_WORDS = re.compile(r"\b(baby|infant|toddler|child|children|kid|teen|teenager|adolescent|juvenile|minor)\b")


def is_age(name: str) -> bool:
    return bool(AGE_WORD.search(name)) and not NOT_THEIR_AGE.search(name)


def age_column(columns: Iterable[str]) -> str:
    """The likeliest to hold each person's age: one named plainly, and otherwise a stated age before a rated one."""

    def doubt(name: str) -> tuple[bool, bool]:
        return not USUAL_NAME.fullmatch(name), bool(re.search("apparent|perceived|estimated|rated|guess", name))

    return min(filter(is_age, columns), key=doubt, default="")


def under_18(age: str, column: str) -> bool:
    """An age may be a range such as 13-17, a bound such as <18, or a word such as child."""
    age = age.lower()
    if not (first := re.match(r"\D*?(?<!-)(\d+)", age)):
        return bool(CHILD_WORDS.search(age))
    in_months = "month" in column or re.match(r"\d+ ?mo", age)
    years = int(first[1][:9]) / (12 if in_months else 1)
    return years < ADULT_AGE or (years == ADULT_AGE and bool(re.match("<(?!=)|under|below", age)))


def is_minor(dataset: "Dataset", photo: "Photo") -> bool:
    """Whether a photo's labels, as they now stand, put its person under 18. So do those of any other photo of them."""
    columns = dict(dataset.summary.get("columns", []))
    value_column, age = columns.get("value", ""), columns.get("age", "")
    ages = []
    if is_age(dataset.trait) or (age and age == value_column):
        ages.append((f"{photo.value:f}", f"{dataset.trait} {value_column}"))
    if age and age != value_column:
        if not photo.groups.get(age):
            # The age that marked them was on another row, or its column had too many entries to be stored.
            return photo.minor or any(under_18(*stated) for stated in ages)
        ages.append((photo.groups[age], age))
    return any(under_18(*stated) for stated in ages) if ages else photo.minor
