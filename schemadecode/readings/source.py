"""All the readings of one source, found once, with the ambiguous ones settled where they can be."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from decimal import Decimal, InvalidOperation
from functools import cached_property

from .reading import Reading

Key = Decimal | str

_MOMENT = re.compile(
    r"(?:(\d{4}-\d\d-\d\d)[Tt ]?)?(?:(\d\d:\d\d)(:\d\d)?(?:\.0+)?(\.\d+)?(?:[Zz]|[-+]\d\d:?\d\d)?)?"
)


def key_of(text: str) -> Key | None:
    """The `value` of the readings that a number, a date or a time stands for."""
    if text and (match := _MOMENT.fullmatch(text)):
        date, clock, seconds, fraction = match.groups()
        time = clock and clock + (seconds or ":00") + (fraction.ljust(7, "0") if fraction else "")
        return "T".join(filter(None, [date, time]))
    try:
        return number if (number := Decimal(text)).is_finite() else None
    except InvalidOperation:
        return None


class Readings:
    def __init__(
        self, source: str, locale: str | None = None, taught: Mapping[str, bool] | None = None
    ) -> None:
        """`taught`: the conventions that worked examples show. The document's own come first."""
        self.source, self.locale, self._taught = source, locale, taught or {}

    @cached_property
    def numbers(self) -> Found:
        from .numbers import numbers_in

        return self._settled(numbers_in(self.source, self.locale))

    @cached_property
    def dates(self) -> Found:
        from .dates import dates_in

        return self._settled(dates_in(self.source, self.locale))

    def of(self, text: str) -> list[Reading]:
        """Those that have a value, as a document writes it, in the source's order."""
        key = key_of(text)
        return (
            []
            if key is None
            else (self.dates if isinstance(key, str) else self.numbers).by_value.get(key, [])
        )

    def _settled(self, found: Iterable[Reading]) -> Found:
        readings = sorted(found, key=lambda each: each.span)
        if self.locale:
            from .locales import conventions

            fixed = list(conventions(self.locale).items())
            kept = [
                each._replace(is_ambiguous=False)
                for each in readings
                if not each.is_ambiguous or each.assumes in fixed
            ]
            return Found(kept, {})
        return Found(
            readings, {**self._taught, **majority(each for each in readings if not each.is_ambiguous)}
        )


class Found:
    """Readings of one kind. Of a passage's two, the likelier comes first."""

    def __init__(self, readings: list[Reading], conventions: Mapping[str, bool]) -> None:
        self.conventions = conventions
        self.readings = sorted(readings, key=lambda each: (each.span, self._is_against(each)))
        self.by_value: dict[Key, list[Reading]] = defaultdict(list)
        for reading in self.readings:
            self.by_value[reading.value].append(reading)

    def is_in_doubt(self, reading: Reading) -> bool:
        is_known = reading.assumes is not None and reading.assumes in self.conventions.items()
        return reading.is_ambiguous and not is_known

    def _is_against(self, reading: Reading) -> bool:
        return reading.assumes is not None and self.conventions.get(reading.assumes[0]) == (
            not reading.assumes[1]
        )


def majority(readings: Iterable[Reading]) -> dict[str, bool]:
    """The conventions that clearly most of some readings assume."""
    votes = Counter(each.assumes for each in readings if each.assumes)
    return {
        question: answer
        for (question, answer), count in votes.items()
        if count > 2 * votes[question, not answer]
    }
