"""What a model that answers pairs is asked, and how its reply is read."""

import re
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple
from unicodedata import normalize

Choice = Literal["left", "right", "refused", "unreadable"]
SIDES: dict[str, Choice] = {"A": "left", "B": "right"}
MAX_NEW_TOKENS = 64

NOUN = r"(?:photo|picture|image|person|face|option)"
THINKING = re.compile(r"<think>.*?(?:</think>|$)", re.DOTALL)
# "B", "(b)", "**Photo B**." or "B: the hair is grey", but not "A person" or "A, B".
OPENING = re.compile(rf"\W*(?:{NOUN}\W*)?([AB])(?:\W*$|[*)\]\"']*(?:[.,:;!)]\B|\n| [-–—(]))", re.IGNORECASE)
DECLARED = re.compile(rf"\banswer(?: is)?\W+(?:{NOUN}\W+)?((?-i:[AB]))(?:\W*$|[*)\]\"']*[.!\n])", re.IGNORECASE)
# A capital A that begins a phrase is the article, unless a verb follows.
MENTIONED = re.compile(rf"(?i:{NOUN}) ([AB])\b|\b(B|A(?! (?!is |looks |appears |seems |or |and )[a-z]))\b(?!\.\w)")
LABELLED = re.compile(r"(?:^|[\s*(])([AB])[*)]*:|^\W*([AB])\W+([AB])\W*$")
NEGATION = re.compile(r"\b(?:not|less|neither|younger|thinner|lighter|lower)\b|n['’]t\b", re.IGNORECASE)
DECLINING = re.compile(
    r"\b(?:sorry|cannot|can['’]t|can not|won['’]t|will not|unable|not able|decline|refuse|inappropriate|impossible"
    r"|not (?:possible|appropriate|comfortable)|don['’]t feel comfortable)\b",
    re.IGNORECASE,
)


class Trial(NamedTuple):
    """Two pictures, by the names under which they can be read."""

    left: str
    right: str


@dataclass(frozen=True)
class Reply:
    choice: Choice
    text: str
    margin: float | None = None  # The log-odds of "A" over "B" as the first word, where they can be seen.
    revision: str = ""  # The model's commit, or what a server says that it ran.


def messages(prompt: str, left: dict[str, Any], right: dict[str, Any]) -> list[dict[str, Any]]:
    """One turn of a chat. `left` and `right` are the pictures, as parts in the receiver's own form."""
    parts = [_text("A:"), left, _text("\nB:"), right, _text(f"\n{prompt}")]
    return [{"role": "user", "content": parts}]


def as_text(prompt: str) -> str:
    parts = messages(prompt, _text(" [left picture]"), _text(" [right picture]"))[0]["content"]
    return "".join(part["text"] for part in parts)


def read_reply(text: str, cut_short: bool = False) -> Choice:
    """The side that a reply plainly names. It is never guessed at: a wrong reading is worse than none."""
    text = THINKING.sub("", normalize("NFKC", text)).strip()
    if declared := set(DECLARED.findall(text)):
        return SIDES[declared.pop()] if len(declared) == 1 else "unreadable"
    if (opening := OPENING.match(text)) and not _lists_both(text):
        return SIDES[opening[1].upper()]
    if DECLINING.search(text):
        return "refused"
    mentioned = {"".join(groups) for groups in MENTIONED.findall(text)}
    if len(mentioned) == 1 and not cut_short and not NEGATION.search(text):
        return SIDES[mentioned.pop()]
    return "unreadable"


def _lists_both(text: str) -> bool:
    """As in "A, B", or a description of each picture under its letter."""
    return {letter for groups in LABELLED.findall(text) for letter in groups} >= set(SIDES)


def _text(words: str) -> dict[str, Any]:
    return {"type": "text", "text": words}
