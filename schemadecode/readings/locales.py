"""What a locale says about numbers and dates. The facts are CLDR's, through Babel and unicode-rbnf."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache

from babel.numbers import get_decimal_symbol

from ..locales import parse_locale
from .reading import DAY_IS_FIRST, POINT_IS_DECIMAL

# Whose months are known with no locale. An earlier language has the last word on an abbreviation.
_LANGUAGES = "en es fr de it pt nl id sv da nb fi pl cs ro hu tr el ru uk ar he hi ms".split()  # noqa: SIM905
_MOST_IN_WORDS = 100
# Common ones that CLDR lacks, or has only for some locales.
_MORE_SCALES = {"bn": 9, "billions": 9, "mn": 6, "mio": 6, "mrd": 9}
_MORE_SCALES |= {"lakh": 5, "lakhs": 5, "crore": 7, "crores": 7}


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
def scale_words(name: str | None) -> dict[str, int]:
    """Words such as `million`, in lower case, with their powers of ten."""
    found = {}
    for language in reversed([name] * bool(name) + _LANGUAGES):
        widths = parse_locale(language).compact_decimal_formats.values()
        for size, form in (each for width in widths for forms in width.values() for each in forms.items()):
            word = form.suffix[0].strip(" \xa0\u202f\u200f'.").casefold()
            # A short word may be a unit, or mean something else in the document's language.
            least = 5 if language != name else 3 if word.isascii() else 1
            if form.pattern.count("0") == 1 and len(word) >= least:
                found[word] = len(size) - 1
        if language == "en":
            found |= _MORE_SCALES
    return found


@lru_cache(16)
def number_words(name: str | None, are_ordinal: bool = False) -> dict[str, int]:
    """In English, and in the locale's language."""
    from unicode_rbnf import FormatPurpose, RbnfEngine
    from unicode_rbnf.engine import RbnfError

    found, purpose = {}, FormatPurpose.ORDINAL if are_ordinal else FormatPurpose.CARDINAL
    for language in {"en", parse_locale(name or "en").language} & {*RbnfEngine.get_supported_languages()}:
        engine = RbnfEngine.for_language(language)
        for number in range(_MOST_IN_WORDS + 1):
            with suppress(ValueError, RbnfError):  # CLDR has no ordinals for some languages
                for word in engine.format_number(number, purpose).text_by_ruleset.values():
                    found[word.replace("\xad", "").replace("-", " ").casefold()] = number
    return found
