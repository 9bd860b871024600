"""Numbers, money and dates as a language writes them."""

from datetime import date
from decimal import Decimal

from babel.dates import format_date
from babel.lists import format_list
from babel.numbers import format_currency, format_decimal
from babel.units import format_unit

from studies.languages.catalogues import locale_of


def number(value: float, language: str) -> str:
    return format_decimal(value, locale=locale_of(language))


def money(amount: Decimal, currency: str, language: str) -> str:
    if language == "en":  # It is read in many countries, and “$” would not say whose dollars.
        return f"{amount:,.2f} {currency}"
    return format_currency(amount, currency, locale=locale_of(language), decimal_quantization=False)


def minutes(count: int, language: str) -> str:
    return format_unit(count, "duration-minute", locale=locale_of(language))


def day(when: date, language: str) -> str:
    return format_date(when, "long", locale=locale_of("en-GB" if language == "en" else language))


def joined(things: list[str], language: str) -> str:
    return format_list(things, locale=locale_of(language))
