"""What a locale says about numbers and dates. The facts are CLDR's, through Babel and unicode-rbnf."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import regex
from babel import Locale
from babel.dates import tokenize_pattern
from babel.numbers import get_decimal_symbol, list_currencies

from ..settings.model import parse_locale
from .folding import folded, plain
from .reading import DAY_IS_FIRST, POINT_IS_DECIMAL

# Whose words are known with no locale. An earlier language has the last word on an abbreviation.
_LANGUAGES = ["en", "es", "fr", "de", "it", "pt", "nl", "id", "sv", "da", "nb", "fi", "pl", "cs", "ro", "hu"]
_LANGUAGES += ["tr", "el", "ru", "uk", "ar", "he", "hi", "ms", "ja", "zh", "zh_Hant", "ko", "th", "vi"]
_MOST_IN_WORDS = 100
# Common ones that CLDR lacks, or has only for some locales.
_MORE_SCALES = {"bn": 9, "billions": 9, "mn": 6, "mio": 6, "mrd": 9}
_MORE_SCALES |= {"lakh": 5, "lakhs": 5, "crore": 7, "crores": 7}
_MORE_CURRENCIES = ("R", "Rs", "Rs.", "Rp.", "Fr", "Fr.", "kr")
_WIDTHS = ("abbreviated", "wide")
_EDGES = " .,"
_HOUR = 3600


def known_locales(name: str | None) -> list[Locale]:
    """The one that counts most comes last."""
    return [parse_locale(each) for each in reversed([name] * bool(name) + _LANGUAGES)]


def conventions(name: str) -> dict[str, bool]:
    """Where dates begin with the year, one that ends with it follows the order of the long form."""
    locale = parse_locale(name)
    orders = [order_of(locale.date_formats[width]) for width in ("short", "medium", "long")]
    found = {POINT_IS_DECIMAL: get_decimal_symbol(locale) == "."}
    for order in (each for each in orders if each.endswith("y")):
        return found | {DAY_IS_FIRST: order.startswith("d")}
    return found


def order_of(pattern: Any) -> str:
    fields = (value[0] for kind, value in tokenize_pattern(pattern.pattern) if kind == "field")
    return "".join(each for each in fields if each in "yMd")


def _literals(patterns: Iterable[Any]) -> list[str]:
    """The words that stand between the fields of some patterns."""
    tokens = (token for each in patterns for token in tokenize_pattern(getattr(each, "pattern", each)))
    texts = (folded(str(value)) for kind, value in tokens if kind == "chars")
    return sorted({word for text in texts for word in regex.findall(r"[^ .,:/()\[\]{}\d-]+", text)})


def _names(contexts: Any) -> Iterator[tuple[str, Any]]:
    for widths in (contexts[each] for each in ("stand-alone", "format")):
        for width in _WIDTHS:
            yield from ((folded(word).strip(_EDGES), key) for key, word in widths[width].items())


@lru_cache(16)
def months(name: str | None) -> dict[str, int]:
    """By their folded names and abbreviations, with no final point."""
    found = {"sept": 9} | {word: month for each in known_locales(name) for word, month in _names(each.months)}
    return {word.removeprefix("de "): month for word, month in found.items() if not word.isdigit()}


@lru_cache(16)
def weekdays(name: str | None) -> list[str]:
    return sorted({word for each in known_locales(name) for word, _ in _names(each.days)})


@lru_cache(16)
def date_words(name: str | None) -> list[str]:
    """Such as `de` and `年`, and for a locale whose dates name the era, that."""
    found = _literals(pattern for each in known_locales(name) for pattern in each.date_formats.values())
    own = [parse_locale(each) for each in ("th", name) if each]
    eras = (folded(each.eras[width][1]).strip(_EDGES) for each in own for width in _WIDTHS)
    return [*found, *eras, "\u0e1e.\u0e28", "of", "the", "day", "del", "năm"]


def date_marks(name: str | None) -> list[tuple[str, str]]:
    """What stands between the three numbers of the locale's own dates."""
    patterns = [each.pattern for each in parse_locale(name or "en").date_formats.values()]
    found = (
        regex.search(r"[yMd]([^a-zA-Z]+)(?:MM?|dd?)((?:[^a-zA-Z']|'[^']*')+)[yMd]", each) for each in patterns
    )
    return sorted({(folded(match[1]), folded(match[2].replace("'", ""))) for match in found if match})


@lru_cache(16)
def time_words(name: str | None) -> list[str]:
    """Such as `h` and `時`."""
    found = _literals(pattern for each in known_locales(name) for pattern in each.time_formats.values())
    return [*found, "uhr", "uur", "o'clock", "点", "點", "时", "kl", "h"]


@lru_cache(16)
def day_periods(name: str | None) -> dict[str, tuple[float, float]]:
    """Words such as `pm` and `du soir`, each with its first hour and its end."""
    found: dict[str, tuple[float, float]] = {}
    for locale in known_locales(name):
        rules = {
            key: each[0] for key, each in locale.day_period_rules.get(None, {}).items() if "from" in each[0]
        }
        hours = {key: (rule["from"] / _HOUR, rule["before"] / _HOUR) for key, rule in rules.items()}
        hours |= {"am": (0, 12), "pm": (12, 24)}
        is_own = locale.language == "en" or (name is not None and locale == parse_locale(name))
        for word, key in sorted(_names(locale.day_periods), key=lambda pair: pair[1] in ("am", "pm")):
            # A short one, such as the Swedish `em`, is an ordinary word in another language.
            if key in hours and (is_own or not regex.fullmatch(r"[a-z]{1,3}", word)):
                spellings = {word, word.replace(" ", ""), word.replace(". ", ".")}
                found |= dict.fromkeys(spellings, hours[key])
    return found


@lru_cache(16)
def currencies(name: str | None) -> list[str]:
    """Their codes and their signs."""
    signs = {plain(sign).strip() for each in known_locales(name) for sign in each.currency_symbols.values()}
    return sorted({*signs, *list_currencies(), *_MORE_CURRENCIES} - {""})


def leads_with_period(name: str | None) -> bool:
    """Whether `pm` comes before a time."""
    pattern = parse_locale(name or "en").time_formats["short"].pattern
    return 0 <= pattern.find("a") < pattern.find("h")


@lru_cache(16)
def scale_words(name: str | None) -> dict[str, int]:
    """Folded words such as `million`, with their powers of ten."""
    found = {}
    for locale in known_locales(name):
        is_own = name is not None and locale == parse_locale(name)
        widths = locale.compact_decimal_formats.values()
        for size, form in (each for width in widths for forms in width.values() for each in forms.items()):
            word = folded(form.suffix[0]).strip(" '.")
            # A short word may be a unit, or mean something else in the document's language.
            is_sign = regex.fullmatch(r"[\p{Han}\p{Hangul}]+", word)
            least = 1 if is_sign or (is_own and not word.isascii()) else 3 if is_own else 5
            if form.pattern.count("0") == 1 and len(word) >= least:
                found[word] = len(size) - 1
        if locale.language == "en":
            found |= _MORE_SCALES
    return found


@lru_cache(32)
def _speller(language: str) -> Any:
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language(language) if language in RbnfEngine.get_supported_languages() else None


def _spelled(language: str, number: int, is_ordinal: bool = False) -> list[str]:
    from unicode_rbnf import FormatPurpose
    from unicode_rbnf.engine import RbnfError

    with suppress(ValueError, RbnfError):  # CLDR has no ordinals for some languages
        if speller := _speller(language):
            found = speller.format_number(
                number, FormatPurpose.ORDINAL if is_ordinal else FormatPurpose.CARDINAL
            )
            return [
                folded(word.replace("\xad", "")).replace("-", " ") for word in found.text_by_ruleset.values()
            ]
    return []


def languages_of(name: str | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys(["en", parse_locale(name or "en").language]))


@lru_cache(16)
def number_words(languages: tuple[str, ...], are_ordinal: bool = False) -> dict[str, int]:
    numbers = [*range(_MOST_IN_WORDS + 1), *range(200, 1000, 100)]
    found = {word: n for each in languages for n in numbers for word in _spelled(each, n, are_ordinal)}
    return found | {word.replace(" ", "-"): number for word, number in found.items()}


@lru_cache(16)
def multipliers(languages: tuple[str, ...]) -> dict[str, int]:
    """Words such as `hundred`: what a language adds to `three` to multiply it, or the factor's name."""
    found: dict[str, int] = {}
    for language in languages:
        for factor in (10**power for power in (2, 3, 4, 6, 8, 9, 12)):
            rests = (
                whole.removeprefix(three).strip()
                for whole in _spelled(language, 3 * factor)
                for three in _spelled(language, 3)
                if whole.startswith(three)
            )
            found |= {
                rest: factor for rest in (*rests, *_spelled(language, factor)) if rest and " " not in rest
            }
    return found
