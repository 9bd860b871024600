"""Catalogues, as gettext's .po files. They are read as they stand, so nothing needs compiling."""

import difflib
import io
import re
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import IO

from babel import Locale, UnknownLocaleError
from babel.messages.pofile import PoFileError, escape, read_po
from django.core.exceptions import ValidationError

from studies.errors import Refusal

LOCALE_FOLDER = Path(__file__).resolve().parents[1] / "locale"
TRANSLATED = ("de", "es", "fr", "ja")
MAX_WORDING_BYTES = 500_000
PLACEHOLDER = re.compile(r"%\((\w+)\)s")
WHOLE_LINE = re.compile(r'|#.*|(?:(?:msgid|msgstr) +)?"(?:[^"\\]|\\.)*"')
GUIDE = """\
# What a study's participants read. Each msgid is Pairlab's English: leave it as it is.
# Put your own words in the msgstr below it. An empty msgstr, or a deleted entry, keeps the standard wording.
# Keep each %(name)s, write a quote mark as \\", and save the file as UTF-8.
"""

Messages = Mapping[str, str]


def locale_of(language: str) -> Locale:
    return Locale.parse(language, sep="-")


def base_of(language: str) -> str:
    return language.partition("-")[0]


def shipped(language: str) -> Messages:
    """Pairlab's own wording, by its English. A regional form, such as de-CH, shares its language's."""
    return _shipped(base_of(language)) if base_of(language) in TRANSLATED else {}


@cache
def _shipped(language: str) -> Messages:
    return messages_in(catalogue_path(language).read_text(encoding="utf-8"))


def catalogue_path(language: str) -> Path:
    return LOCALE_FOLDER / language / "LC_MESSAGES" / "django.po"


def english_messages() -> list[str]:
    """Everything that a participant can be shown. A test keeps each shipped catalogue whole."""
    return list(shipped(TRANSLATED[0]))


@lru_cache(maxsize=64)
def messages_in(wording: str) -> Messages:
    """The entries of a .po file's text that are filled in."""
    lines = [line.strip() for line in wording.split("\n")]
    _check_form(lines)
    entries = "\n".join(line for line in lines if not line.startswith("#"))
    try:
        catalogue = read_po(io.StringIO(entries), abort_invalid=True)
    except (PoFileError, ValueError) as error:
        raise ValidationError(f"The wording is not a .po file: {error}") from None
    return {str(entry.id): str(entry.string) for entry in catalogue if entry.id and str(entry.string or "").strip()}


def _check_form(lines: list[str]) -> None:
    """Babel would read past these slips, and lose a letter or an entry without a word."""
    due, seen = "msgid", set()
    for number, line in enumerate(lines, 1):
        where, keyword = f"Line {number} of the wording", line.partition(" ")[0]
        if not WHOLE_LINE.fullmatch(line):
            raise ValidationError(
                f'{where} is not of the form msgid "…" or msgstr "…". Use straight quote marks at both ends, and \\" '
                "for one inside."
            )
        if keyword not in ("msgid", "msgstr"):
            continue
        if keyword != due:
            raise ValidationError(f"{where} should be a {due}: each msgid has one msgstr below it.")
        if line in seen:
            raise ValidationError(f"{where} repeats {line}. Keep one entry for it.")
        if keyword == "msgid" and line != 'msgid ""':  # That one begins the header, or a text of several lines.
            seen.add(line)
        due = "msgstr" if keyword == "msgid" else "msgid"


def read_wording_file(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return decode_wording(file)
    except OSError as error:
        raise Refusal(f"The wording file {path} cannot be read: {error.strerror}.") from None


def decode_wording(file: IO[bytes]) -> str:
    content = file.read(MAX_WORDING_BYTES + 1)
    if len(content) > MAX_WORDING_BYTES:
        raise Refusal(f"The wording file is over the limit of {MAX_WORDING_BYTES:,} bytes.")
    if not content.strip():
        raise Refusal("The wording file is empty.")
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read().strip()
    except UnicodeDecodeError:
        raise Refusal("The wording file is not in UTF-8. Save it again with that encoding.") from None


def wording_file(messages: Messages) -> str:
    """A file to edit, with an entry for everything that a participant can be shown."""
    return GUIDE + po_text({english: messages.get(english, "") for english in english_messages()})


def po_text(messages: Messages) -> str:
    entries = {"": "Content-Type: text/plain; charset=UTF-8\n", **messages}
    return "\n".join(f"msgid {escape(english)}\nmsgstr {escape(own)}\n" for english, own in entries.items())


def untranslated(language: str, wording: str) -> list[str]:
    """What a study in this language would still say in English."""
    if base_of(language) in ("en", *TRANSLATED):
        return []
    return [english for english in english_messages() if english not in messages_in(wording)]


def validate_language(language: str) -> None:
    try:
        if re.fullmatch(r"[a-z]{2,3}(-[A-Za-z0-9]{2,8})*", language) and locale_of(language):
            return
    except (ValueError, UnknownLocaleError):
        pass
    raise ValidationError(f"“{language}” is not a known language code. Write one such as de, ja or pt-BR.")


def validate_wording(wording: str) -> None:
    known = english_messages()
    for english, own in messages_in(wording).items():
        if english not in known:
            guess = "".join(f" Did you mean “{near}”?" for near in difflib.get_close_matches(english, known, 1))
            raise ValidationError(f"No screen says “{english}”. Leave each msgid as Pairlab wrote it.{guess}")
        wanted = set(PLACEHOLDER.findall(english))
        if set(PLACEHOLDER.findall(own)) != wanted:
            names = " and ".join(f"%({name})s" for name in sorted(wanted)) or "no %(name)s"
            raise ValidationError(f"The wording for “{english}” must hold {names}, as the English does.")
