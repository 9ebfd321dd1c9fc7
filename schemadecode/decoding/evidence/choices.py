"""The readings that fit one field, and the texts by which a model may ask for each."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from ...readings.reading import Reading, Span
from ...readings.source import Key, Readings, is_same_value, key_of
from ...schema.graph.containers import Node
from ...schema.graph.leaves import Bare, Text
from ...text.spelling import spell


class Choice(NamedTuple):
    text: bytes  # the value, as JSON
    spans: list[Span]
    others: tuple[bytes, ...] = ()  # what the passage may mean as well, where nothing settles that


def reads(node: Node) -> bool:
    return any(leaf.reads for leaves in (node.texts, node.bares) for leaf in leaves)


class Choices:
    """A form is a passage or a value's own spelling, bare or after a quotation mark."""

    def __init__(self, node: Node, readings: Readings) -> None:
        self._leaves: list[Text | Bare] = [
            leaf for leaves in (node.bares, node.texts) for leaf in leaves if leaf.reads
        ]
        self._is_whole = all(isinstance(leaf, Bare) and leaf.is_whole for leaf in self._leaves)
        self._has_locale = readings.locale is not None
        self._by_value: dict[Key, Choice] = {}
        self._spellings: dict[bytes, Choice] = {}
        self._passages: dict[bytes, Choice] = {}
        self._corrections: dict[bytes, Choice] = {}
        for kind in dict.fromkeys(leaf.reads for leaf in self._leaves):
            found = readings.dates if kind == "dates" else readings.numbers
            for span, alike in groupby(found.readings, lambda each: each.span):
                self._add(span, [(each, texts) for each in alike if (texts := list(self._texts(each, kind)))])
        self.by_form = self._corrections | self._spellings | self._passages
        self._forms = sorted(self.by_form)

    def beginning(self, text: bytes) -> list[bytes]:
        return self._forms[bisect_left(self._forms, text) : bisect_left(self._forms, text + b"\xff")]

    def others_for(self, text: bytes) -> tuple[bytes, ...]:
        """What else the passage of a finished value may mean."""
        plain = text.strip(b'"').decode()
        choice = self._spellings.get(text.removesuffix(b'"')) or self._by_value.get(key_of(plain) or "")
        if choice is None:
            return ()
        is_same = is_same_value(plain, choice.text.strip(b'"').decode())
        return choice.others if is_same else (choice.text, *choice.others)

    def _add(self, span: Span, fitting: list[tuple[Reading, list[bytes]]]) -> None:
        """One passage's readings, each with its text for every leaf that it fits."""
        possible = [pair for pair in fitting if not pair[0].is_ruled_out]
        if self._is_whole and not self._has_locale:  # 60.000 is not sixty, unless the document says so
            possible = [*sorted(fitting, key=lambda pair: "." in pair[0].spellings[0])[:1], *possible]
            possible = possible[:2] if possible and possible[0][0].is_ruled_out else possible[:1]
        meanings = list(dict.fromkeys(texts[0] for _, texts in possible))
        for reading, texts in (
            (*possible, *(pair for pair in fitting if pair not in possible)) if possible else ()
        ):
            others = tuple(each for each in meanings if each != texts[0])
            if reading.lacks_zone and texts[0].endswith(b'Z"'):
                others += (texts[0].replace(b'Z"', b'"'),)
            if texts[0] in meanings:
                self._offer(span, reading, texts, others)
            elif isinstance(reading.value, str):  # a model that swaps the day and the month means this date
                choice = self._spellings[meanings[0].removesuffix(b'"')]
                self._corrections.setdefault(texts[0].removesuffix(b'"'), choice)
                self._by_value.setdefault(reading.value, choice)
            else:  # its own reading of a number stands, and is in doubt
                self._by_value.setdefault(reading.value, Choice(texts[0], [span], others))
        for reading, texts in possible[:1]:
            spelled = {text.strip(b'"'): own for _, own in possible for text in own}
            for form in map(spell, reading.forms):
                own = spelled.get(form, texts)  # 4.500 is what it is in JSON, until something says otherwise
                for each, text in ((form, own[0]), (b'"' + form, own[-1])):
                    self._passages.setdefault(each, Choice(text, [])).spans.append(span)

    def _offer(self, span: Span, reading: Reading, texts: list[bytes], others: tuple[bytes, ...]) -> None:
        for text in texts:
            known = self._spellings.get(text.removesuffix(b'"'), Choice(text, [], others))
            known.spans.append(span)
            # A value that some passage is sure to mean is in no doubt.
            choice = self._spellings[text.removesuffix(b'"')] = known if others else known._replace(others=())
            self._by_value[reading.value] = choice

    def _texts(self, reading: Reading, kind: str | None) -> Iterator[bytes]:
        for leaf in self._leaves:
            if leaf.reads == kind and (text := leaf.first_of(reading.spellings)):
                yield text.encode() if isinstance(leaf, Bare) else b'"%s"' % text.encode()
