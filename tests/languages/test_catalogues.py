import io
from datetime import date
from decimal import Decimal

import pytest
from django.core.exceptions import ValidationError
from django.core.management import CommandError, call_command
from hypothesis import given
from hypothesis import strategies as st

from studies.errors import Refusal
from studies.languages import catalogues, formats
from tests.languages.sweep import marked_strings


@pytest.mark.parametrize("language", catalogues.TRANSLATED)
def test_each_shipped_catalogue_has_every_marked_string_and_names_no_helpline(language):
    """After adding a string, run `python -m tests.languages.sweep` and fill in its entries."""
    messages = catalogues.shipped(language)
    assert set(messages) ^ set(marked_strings()) == set()
    catalogues.validate_wording(catalogues.catalogue_path(language).read_text(encoding="utf-8"))
    assert [own for own in messages.values() if ".org" in own or "ANAD" in own] == []


@given(st.text(st.characters(exclude_categories=["Cs", "Cc"], include_characters='"\\\n\t%#'), min_size=1))
def test_any_words_survive_the_file(words):
    read = catalogues.messages_in(catalogues.wording_file({"Start": words}))
    assert read == ({"Start": words} if words.strip() else {})


def test_a_file_saved_by_notepad_or_poedit_reads_the_same():
    clean = 'msgid "Start"\nmsgstr "Los geht’s"\n'
    poedit = (
        'msgid ""\nmsgstr ""\n"Language: de\\n"\n"Content-Type: text/plain; charset=UTF-8\\n"\n'
        '"Plural-Forms: nplurals=2; plural=(n != 1);\\n"\n"POT-Creation-Date: \\n"\n"PO-Revision-Date: \\n"\n\n'
        '#, fuzzy\nmsgid "Start"\nmsgstr ""\n"Los "\n"geht’s"\n\n#~ msgid "Old"\n#~ msgstr "Alt"\n'
    )
    for saved in (clean.replace("\n", "\r\n").encode("utf-8-sig"), clean.replace("\n", "\r").encode(), poedit.encode()):
        assert catalogues.messages_in(catalogues.decode_wording(io.BytesIO(saved))) == {"Start": "Los geht’s"}
    with pytest.raises(Refusal, match="is empty"):
        catalogues.decode_wording(io.BytesIO(b"\n"))
    for encoding in ("cp1252", "utf-16"):
        with pytest.raises(Refusal, match="not in UTF-8"):
            catalogues.decode_wording(io.BytesIO(clean.encode(encoding)))


@pytest.mark.parametrize(
    ("wording", "fault"),
    [
        ('msgid "Start"\nmsgstr "Go', "Line 2"),
        ('msgid "Start"\nmsgstr “Go”', "straight quote marks"),
        ('msgid "Start"\nmsgstr "Say "go""', "Line 2"),
        ("Start = Go", "Line 1"),
        ('msgstr "Go"', "Line 1 of the wording should be a msgid"),
        ('msgid "Start"', "not a .po file"),
        ('msgid "Strat"\nmsgstr "Go"', "Did you mean “Start”"),
        ('msgid "Start"\nmsgstr "Go"\n\nmsgid "Start"\nmsgstr "Begin"', 'Line 4 of the wording repeats msgid "Start"'),
        ('msgid "Start"\nmsgstr "Go %(now)s"', r"must hold no %\(name\)s"),
        ('msgid "Return to %(site)s"\nmsgstr "Back"', r"must hold %\(site\)s"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(wording, fault):
    with pytest.raises(ValidationError) as refusal:
        catalogues.validate_wording(wording)
    assert refusal.match(fault)


@pytest.mark.parametrize("language", ["German", "de_DE", "xx", "", "de-", "../de"])
def test_an_unknown_language_is_refused(language):
    with pytest.raises(ValidationError, match="not a known language code"):
        catalogues.validate_language(language)


def test_numbers_money_and_dates_follow_the_language():
    def written(language):
        money = formats.money(Decimal("1234.50"), "EUR", language)
        return " | ".join([money, formats.minutes(1, language), formats.day(date(2030, 3, 1), language)])

    assert written("en") == "1,234.50 EUR | 1 minute | 1 March 2030"
    assert written("de") == "1.234,50\xa0€ | 1 Minute | 1. März 2030"
    assert written("ja") == "€1,234.50 | 1 分 | 2030年3月1日"
    assert formats.money(Decimal("150.00"), "JPY", "ja") == "￥150"


def test_the_command_writes_a_file_to_edit_and_never_over_one(tmp_path):
    out = tmp_path / "wording.po"
    call_command("wording", "de-CH", out=out)
    assert catalogues.messages_in(catalogues.read_wording_file(out)) == catalogues.shipped("de")
    with pytest.raises(CommandError, match="exists already"):
        call_command("wording", "fr", out=out)
    assert "Beginnen" in out.read_text(encoding="utf-8")
