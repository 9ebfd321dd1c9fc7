"""Numbers that are made of several parts, in words or in digits: `two hundred and five`, `1億2000万`."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import regex

from .folding import LETTER
from .locales import languages_of, multipliers, number_words, scale_words
from .reading import Reading

_MOST_PARTS = 12
_HAN = regex.compile(r"\p{Han}")
_JOINT = regex.compile(r"(?:[ -]?|,? (?:and|y|e|et|en|och|og) |und)")
_MORE_WORDS = {"half": Decimal("0.5"), "a half": Decimal("0.5"), "half a": Decimal("0.5"), "a": Decimal(1)}
_MORE_FACTORS = {"dozen": 12, "百": 100, "백": 100}


class _Part(NamedTuple):
    reading: Reading
    is_factor: bool = False
    stands_alone: bool = True


def compounds(text: str, in_digits: list[Reading], locale: str | None) -> Iterator[Reading]:
    """Each number in words, and each run of parts that makes a number. `text` is folded."""
    pattern, values, factors = _lexicon(locale, bool(_HAN.search(text)))
    words = [
        _Part(
            Reading(match.span(), Decimal(factors.get(match[0]) or values[match[0]])),
            match[0] in factors,
            match[0] not in ("a", "half a"),
        )
        for match in pattern.finditer(text)
    ]
    parts = sorted(
        [*words, *(_Part(each, stands_alone=False) for each in in_digits)], key=lambda each: each.reading.span
    )
    starting = {part.reading.span[0]: part for part in reversed(parts)}
    multiplied = set()
    for first in parts:
        stack, part = [Decimal(first.reading.value)], first
        if first.is_factor and first.reading.span in multiplied:
            continue
        yield from [first.reading] * first.stands_alone
        for _ in range(_MOST_PARTS):
            end = part.reading.span[1]
            joints = (at for at in range(end, end + 7) if at in starting and _JOINT.fullmatch(text, end, at))
            following = next(map(starting.get, joints), None)
            if following is None or not _extend(stack, part, following):
                break
            part = following
            multiplied.add(part.reading.span)
            if part.is_factor or part.stands_alone or not text[end - 1].isascii():
                yield first.reading._replace(
                    span=(first.reading.span[0], part.reading.span[1]), value=sum(stack, Decimal())
                )


def _extend(stack: list[Decimal], last: _Part, part: _Part) -> bool:
    """The stack holds terms of falling size. A factor multiplies those that are smaller than it."""
    value = Decimal(part.reading.value)
    if part.is_factor:
        smaller: list[Decimal] = []
        while stack and (stack[-1] < value or not (smaller or last.is_factor)):
            smaller.append(stack.pop())
        value *= sum(smaller) if smaller else 1
    elif not (
        last.is_factor
        or (last.stands_alone and stack[-1] % 100 == 0)
        or (0 < value < 1 and part.stands_alone)
    ):
        return False
    is_smaller = not stack or 0 < value < 10 ** Decimal(stack[-1].normalize().as_tuple().exponent)
    stack.append(value)
    return is_smaller


@lru_cache(16)
def _lexicon(
    locale: str | None, has_han: bool
) -> tuple[regex.Pattern[str], dict[str, Decimal], dict[str, int]]:
    languages = languages_of(locale) + ("ja", "zh") * has_han
    values = _MORE_WORDS | {word: Decimal(number) for word, number in number_words(languages).items()}
    scales = {word: 10**power for word, power in scale_words(locale).items()}
    factors = _MORE_FACTORS | multipliers(languages) | scales
    # Some languages write a number's parts as one word.
    pattern = rf"(?<!{LETTER}(?<!\L<words>))\L<words>(?=(?:und|\L<words>){{0,{_MOST_PARTS}}}(?!{LETTER}))"
    words = [word for word in {*values, *factors} if word != "a"]
    return regex.compile(rf"{pattern}|\ba\b", words=words), values, factors
