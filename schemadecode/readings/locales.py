"""What a locale says about numbers and dates. The facts are CLDR's, through Babel and unicode-rbnf."""

from __future__ import annotations

from functools import lru_cache

from babel.numbers import get_decimal_symbol

from ..locales import parse_locale
from .reading import DAY_IS_FIRST, POINT_IS_DECIMAL

# Whose months are known with no locale. An earlier language has the last word on an abbreviation.
_LANGUAGES = "en es fr de it pt nl id sv da nb fi pl cs ro hu tr el ru uk ar he hi ms".split()  # noqa: SIM905
_MOST_IN_WORDS = 100


def conventions(name: str) -> dict[str, bool]:
    locale = parse_locale(name)
    order = locale.date_formats["short"].pattern
    return {
        POINT_IS_DECIMAL: get_decimal_symbol(locale) == ".",
        DAY_IS_FIRST: order.find("d") < order.find("M"),
    }


@lru_cache(16)
def months(name: str | None) -> dict[str, int]:
    """By their names and abbreviations, in lower case and with no final point."""
    found = {"sept": 9}
    for locale in map(parse_locale, reversed([name] * bool(name) + _LANGUAGES)):
        for names in (
            widths[width] for widths in locale.months.values() for width in ("abbreviated", "wide")
        ):
            found |= {word.casefold().removeprefix("de ").rstrip("."): month for month, word in names.items()}
    return {word: month for word, month in found.items() if not any(map(str.isdigit, word))}


@lru_cache(16)
def number_words(name: str | None) -> dict[str, int]:
    """In English, and in the locale's language."""
    from unicode_rbnf import RbnfEngine

    found = {}
    for language in {"en", parse_locale(name or "en").language} & {*RbnfEngine.get_supported_languages()}:
        engine = RbnfEngine.for_language(language)
        for number in range(_MOST_IN_WORDS + 1):
            for word in engine.format_number(number).text_by_ruleset.values():
                found[word.replace("\xad", "").replace("-", " ").casefold()] = number
    return found
