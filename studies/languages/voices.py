"""Make Django's gettext and template tags speak one study's wording."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from gettext import NullTranslations
from typing import Any

from django.utils.html import escape
from django.utils.translation import trans_real

from studies.languages.catalogues import PLACEHOLDER, Messages

PLAIN_PERCENT = re.compile(r"%%|%(?!\(\w+\)s)")


class Voice(NullTranslations):
    def __init__(self, language: str, messages: Messages, html: bool) -> None:
        super().__init__()
        self.language, self.messages, self.html = language, messages, html

    def to_language(self) -> str:
        return self.language

    def gettext(self, message: str) -> str:
        said = self.messages.get(message, message)
        if PLACEHOLDER.search(message):
            said = PLAIN_PERCENT.sub("%%", said)
        return str(escape(said)) if self.html else said


@contextmanager
def speaking(language: str, messages: Messages, *, html: bool = False) -> Iterator[None]:
    """Ask for `html` around a template: its tags trust a translation as markup, and a researcher's is only text."""
    # Django's own activate() takes a language's name, and two studies in one language may word it differently.
    active: Any = trans_real._active  # type: ignore[attr-defined]
    before = getattr(active, "value", None)
    active.value = Voice(language, messages, html)
    try:
        yield
    finally:
        if before is None:
            trans_real.deactivate()
        else:
            active.value = before
