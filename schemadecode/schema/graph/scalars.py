"""Builds the graph's leaves. Equal sets of values share one."""

from __future__ import annotations

import json
from dataclasses import replace

from ...settings.parts import GrammarOptions
from ...text.regex import word, words
from ...text.spelling import Escapes
from ...text.witnesses import TooHardError, is_empty
from ..normalise.shapes import Number, QuotedConstant, Scalar, Shape, String, Word
from .leaves import Bare, Role, Text
from .numerals import numerals

_LONGEST_MINIMUM = 1_000_000


class ScalarBuilder:
    def __init__(self, options: GrammarOptions) -> None:
        self._options, self._taught = options, dict(options.taught)
        self._texts: dict[tuple[object, Escapes | None], Text | None] = {}
        self._bares: dict[object, Bare | None] = {}

    def of_shape(self, shape: Shape, pointer: str, is_amount: bool) -> tuple[list[Text], list[Bare]]:
        texts = [self._value(string, pointer, is_amount) for string in shape.strings]
        bares = list(map(self.number, shape.numbers))
        listed = [value for value in shape.scalars if isinstance(value, str)]
        for quoted in (False, True):
            if strings := frozenset(value for value in listed if isinstance(value, QuotedConstant) is quoted):
                texts.append(self._listed(strings, quoted))
        if others := frozenset(
            text for value in shape.scalars if not isinstance(value, str) for text in _spellings(value)
        ):
            bares.append(self._bares.setdefault(others, Bare(words(others))))
        return [text for text in texts if text], [bare for bare in bares if bare]

    def _value(self, string: String, pointer: str, is_amount: bool) -> Text | None:
        """With `grounded=None`, the examples say whether a string is a quote."""
        text = self.text(string)
        is_open = self._options.grounded is None and string.quoted is None and not string.rewritten
        if text is None or not (is_open or is_amount):
            return text
        taught = self._taught.get(pointer) if is_open else text.quoted
        key = (string, taught, is_amount), None
        if key not in self._texts:
            self._texts[key] = replace(
                text, quoted=bool(taught), prefers_source=taught is None, is_amount=is_amount
            )
        return self._texts[key]

    def _listed(self, strings: frozenset[str], quoted: bool) -> Text | None:
        key = (strings, quoted), None
        if key not in self._texts:
            self._texts[key] = Text(words(map(str, strings)), self._escapes(Escapes.USUAL), "listed", quoted)
        return self._texts[key]

    def text(self, string: String, escapes: Escapes | None = None) -> Text | None:
        """A value's leaf, or if `escapes` is given, a key's."""
        if (string, escapes) not in self._texts:
            check_minimum(string.low, "characters")
            language = string.language()
            usual = Escapes.USUAL if any(pattern.is_format for pattern in string.patterns) else Escapes.ALL
            usual = self._escapes(usual) if string.patterns else usual
            role: Role = "patterned" if string.patterns else "free"
            reads = string.reads if escapes is None and self._is_read(string.quoted) else None
            text = Text(language, escapes or usual, role, escapes is None and self._is_quoted(string), reads)
            self._texts[string, escapes] = None if is_empty(language) else text
        return self._texts[string, escapes]

    def _escapes(self, usual: Escapes) -> Escapes:
        """Where a mask refuses what a model wants, a needless escape is the way out that it finds."""
        return Escapes.NONE if self._options.portable else usual

    def _is_quoted(self, string: String) -> bool:
        if string.quoted is None:
            return bool(self._options.grounded) and not string.rewritten
        return string.quoted

    def _is_read(self, quoted: bool | None) -> bool:
        return self._options.grounded is not False if quoted is None else quoted

    def name(self, name: str) -> Text | None:
        if (name, None) not in self._texts:
            self._texts[name, None] = Text(word(name), Escapes.NONE, "listed")
        return self._texts[name, None]

    def number(self, number: Number) -> Bare | None:
        key = number, number.origins if number.off_steps or number.step not in (None, 1) else ()
        if key not in self._bares:
            language, is_exact = numerals(number, self._options.limits.digits)
            bare = Bare(
                language,
                None if is_exact else number,
                bool(number.quoted),
                "numbers" if self._is_read(number.quoted) else None,
                number.whole,
            )
            has_value = not is_empty(language) and (
                is_exact or next(bare.completions("", language), None) is not None
            )
            self._bares[key] = bare if has_value else None
        return self._bares[key]


def _spellings(value: Scalar) -> list[str]:
    if isinstance(value, Word):
        return [value.value]
    return [
        json.dumps(value),
        *([str(int(value))] if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else []),
    ]


def check_minimum(count: int, noun: str) -> None:
    if count > _LONGEST_MINIMUM:
        raise TooHardError(f"a minimum of {count:,} {noun} is more than any model can write")
