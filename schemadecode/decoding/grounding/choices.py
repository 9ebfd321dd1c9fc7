"""The readings that fit one field, and the texts by which a model may ask for each."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from ...readings.reading import Reading, Span
from ...readings.source import Readings
from ...schema.graph.containers import Node
from ...schema.graph.leaves import Bare, Text
from ...text.spelling import spell


class Choice(NamedTuple):
    text: bytes  # the value, as JSON
    spans: list[Span]
    other: bytes | None = None  # what the passage may mean as well, where nothing settles that


def reads(node: Node) -> bool:
    return any(leaf.reads for leaves in (node.texts, node.bares) for leaf in leaves)


class Choices:
    """A form is a passage or a value's own spelling, bare or after a quotation mark."""

    def __init__(self, node: Node, readings: Readings) -> None:
        self._leaves: list[Text | Bare] = [
            leaf for leaves in (node.bares, node.texts) for leaf in leaves if leaf.reads
        ]
        self.by_form: dict[bytes, Choice] = {}
        spellings: dict[bytes, Choice] = {}
        for kind in dict.fromkeys(leaf.reads for leaf in self._leaves):
            found = readings.dates if kind == "dates" else readings.numbers
            for span, alike in groupby(found.readings, lambda each: each.span):
                fitting = [(each, texts) for each in alike if (texts := list(self._texts(each, kind)))]
                # In a field for whole numbers, 60.000 is not sixty.
                is_whole = kind == "numbers" and not self._takes_fractions()
                fitting.sort(key=lambda pair: is_whole and "." in pair[0].spellings[0])
                is_in_doubt = len(fitting) > 1 and not is_whole and found.is_in_doubt(fitting[0][0])
                for rank, (reading, texts) in enumerate(fitting):
                    other = fitting[not rank][1][0] if is_in_doubt else None
                    for text in texts:
                        spellings.setdefault(text.removesuffix(b'"'), Choice(text, [], other)).spans.append(
                            span
                        )
                    for form in map(spell, reading.forms if not rank else ()):
                        self.by_form.setdefault(form, Choice(texts[0], [], other)).spans.append(span)
                        self.by_form.setdefault(b'"' + form, Choice(texts[-1], [], other)).spans.append(span)
        self._by_text = {choice.text: choice for choice in spellings.values()}
        self.by_form = spellings | self.by_form
        self._forms = sorted(self.by_form)

    def other_for(self, text: bytes) -> bytes | None:
        return self._by_text[text].other if text in self._by_text else None

    def beginning(self, prefix: bytes) -> Iterator[bytes]:
        """The forms that begin with a text."""
        for at in range(bisect_left(self._forms, prefix), len(self._forms)):
            if not self._forms[at].startswith(prefix):
                return
            yield self._forms[at]

    def _texts(self, reading: Reading, kind: str | None) -> Iterator[bytes]:
        for leaf in self._leaves:
            if leaf.reads == kind and (text := leaf.first_of(reading.spellings)):
                yield text.encode() if isinstance(leaf, Bare) else b'"%s"' % text.encode()

    def _takes_fractions(self) -> bool:
        return any(not isinstance(leaf, Bare) or not leaf.is_whole for leaf in self._leaves)
