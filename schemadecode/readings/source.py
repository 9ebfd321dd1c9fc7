"""All the readings of one source, found once, with the ambiguous ones settled where they can be."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from decimal import Decimal, InvalidOperation
from functools import cached_property

from .reading import Reading, Sign

Key = Decimal | str

_MOMENT = re.compile(
    r"(?:(\d{4}-\d\d-\d\d)[Tt ]?)?(?:(\d\d:\d\d)(:\d\d)?(?:\.0+)?(\.\d+)?([Zz]|[-+]\d\d:?\d\d)?)?"
)


def key_of(text: str) -> Key | None:
    """The `value` of the readings that a number, a date or a time stands for."""
    if text and (match := _MOMENT.fullmatch(text)):
        date, clock, seconds, fraction, _ = match.groups()
        time = clock and clock + (seconds or ":00") + (fraction.ljust(7, "0") if fraction else "")
        return "T".join(filter(None, [date, time]))
    try:
        return number if (number := Decimal(text)).is_finite() else None
    except InvalidOperation:
        return None


def is_same_value(first: str, second: str) -> bool:
    """However each is spelled. Times must have the same zone too."""
    zones = {
        (match[5] or "").upper().replace(":", "").replace("+0000", "Z")
        for each in (first, second)
        if (match := _MOMENT.fullmatch(each))
    }
    return key_of(first) == key_of(second) and len(zones) < 2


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

    def amounts(self, text: str) -> list[Reading]:
        """What a text may mean, if it is one amount, under the conventions of this source."""
        from .numbers import is_amount

        found = Readings(text, self.locale, self.numbers.conventions).numbers.possible
        whole = [each for each in found if is_amount(text, each, self.locale)]
        widest = max((each.span for each in whole), key=lambda span: span[1] - span[0], default=None)
        return [each for each in whole if each.span == widest]

    def _settled(self, found: Iterable[Reading]) -> Found:
        from .locales import conventions

        readings = list(dict.fromkeys(found))
        fixed = conventions(self.locale) if self.locale else {}
        return Found(readings, {**self._taught, **majority(readings), **fixed})


class Found:
    """Readings of one kind, in the source's order. Of a passage's several, the likeliest comes first."""

    def __init__(self, readings: list[Reading], conventions: Mapping[str, bool]) -> None:
        self.conventions = conventions
        against = {(question, not answer) for question, answer in conventions.items()}
        agreeing = {each.span for each in readings if each.assumes not in against}
        marked = (
            each._replace(is_ruled_out=each.assumes in against and each.span in agreeing) for each in readings
        )
        self.readings = sorted(marked, key=lambda each: (each.span, each.is_ruled_out))
        self.possible = [each for each in self.readings if not each.is_ruled_out]
        self.by_value: dict[Key, list[Reading]] = defaultdict(list)
        for reading in self.readings:
            self.by_value[reading.value].append(reading)


def majority(readings: Iterable[Reading]) -> dict[str, bool]:
    """The conventions that clearly most of the best signs speak for."""
    signs = [(each.assumes, each.sign) for each in readings if each.assumes and each.sign]
    best = {question: sign for (question, _), sign in sorted(signs, key=lambda pair: pair[1])}
    votes = Counter(assumes for assumes, sign in signs if sign == best[assumes[0]] > Sign.DOUBT)
    doubts = Counter(
        assumes for assumes, sign in signs if sign == Sign.DOUBT and best[assumes[0]] < Sign.SURE
    )
    return {
        question: answer
        for (question, answer), count in votes.items()
        if count > 2 * (votes + doubts)[question, not answer]
    }
