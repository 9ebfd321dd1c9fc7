"""Puts a value's evidence together with its place in the source, and scores it."""

from __future__ import annotations

import json
from functools import cached_property
from typing import Any

from ...frozen import Frozen
from ...grammar.matcher.position import Frame, Phase, Position
from ...readings.source import Readings
from ...schema.graph.containers import Node
from ...text.passages import Passages
from ..copies import SpelledSource
from .choices import Choices, reads
from .lessons import Features, Lessons
from .records import Evidence
from .scorer import Scorer, group_of, opinion, shipped
from .spans import Cover, Located, Span


class Value(Frozen, frozen=True):
    """A value that was written, or only proposed."""

    value: Any
    text: bytes
    evidence: Evidence
    located: Located
    span: Span | None = None
    is_read: bool = False  # whether it should stand in the source, but need not
    others: tuple[bytes, ...] = ()  # what its passage may mean as well
    respelled: bytes | None = None  # what is to be written in its place
    group: str = ""
    features: Features = {}  # noqa: RUF012
    lead: float = 0.0  # over nothing, in nats
    rivals: tuple[Value, ...] = ()  # that lost to it

    @property
    def pointer(self) -> str:
        assert self.evidence.position
        return self.evidence.position.pointer()

    @property
    def frame(self) -> Frame:
        assert self.evidence.position
        return self.evidence.position.frame

    @property
    def is_present(self) -> bool:
        return self.group != "nothing"

    @property
    def holds_words(self) -> bool:
        return self.span is not None and (self.is_read or self.group == "quote")

    @property
    def is_ungrounded(self) -> bool:
        return self.is_read and self.span is None


def may_be_amount(evidence: Evidence) -> bool:
    """Pydantic exports a `Decimal` as a number or any string. An amount in that becomes the number."""
    position = evidence.position
    is_string = position is not None and position.phase is Phase.STRING
    return bool(position and is_string and any(leaf.is_amount for leaf, _ in position.live))


class Assessor:
    """For one source."""

    def __init__(
        self,
        readings: Readings,
        passages: Passages | None = None,
        lessons: Lessons | None = None,
        scorer: Scorer | None = None,
    ) -> None:
        self.source, self.scorer = readings.source, scorer or shipped()
        self.readings, self.lessons, self._passages = readings, lessons or Lessons(), passages
        self.spelled = SpelledSource(readings.source, readings=readings)
        self._choices: dict[Node, Choices | None] = {}

    @cached_property
    def passages(self) -> Passages:
        return self._passages or Passages(self.source)

    def choices_at(self, position: Position) -> Choices | None:
        """For a position before or inside a value, if that prefers the source's readings."""
        for thread in position.frame.threads:
            if (node := thread.member.value) not in self._choices:
                self._choices[node] = Choices(node, self.readings) if reads(node) else None
            if self._choices[node]:
                return self._choices[node]
        return None

    def assess(self, evidence: Evidence, text: bytes, cover: Cover, spans: list[Span] | None = None) -> Value:
        """`text` is the finished value's. `cover` has the values before it, and `spans` its places."""
        assert evidence.position
        plain = json.loads(text.decode(errors="replace"))
        choices = self.choices_at(evidence.position) if evidence.kind in ("number", "patterned") else None
        if choices and spans is None:
            spans = [each.span for each in self.readings.of(text.strip(b'"').decode())]
        located = Located(
            evidence.position.pointer("*"), self._places(plain, evidence) if spans is None else spans
        )
        span = cover.likeliest(located, self.source) if located.spans else None
        prefers = (
            evidence.kind in ("quote", "text", "patterned")
            and bool(plain)
            and any(getattr(leaf, "prefers_source", False) for leaf, _ in evidence.position.live)
        )
        others = choices.others_for(text) if choices else ()
        value = Value(plain, text, evidence, located, span, choices is not None or prefers, others)
        value = self._as_amount(value) if may_be_amount(evidence) else value
        is_behind = span is not None and span[0] < cover.last and "/*" in located.field
        return self.scored(value._replace(features={"behind": is_behind}), bool(span and cover.holds(span)))

    def scored(self, value: Value, is_held: bool) -> Value:
        """`is_held`: whether another value has its words."""
        group, span = group_of(value.evidence.kind, value.span is not None), value.span
        features = value.features | opinion(value.evidence, group)
        features |= self.lessons.features(value.located.field, value.value, self.source, span, is_held)
        is_missing = span is None and group != "nothing" and not isinstance(value.value, bool)
        features |= {"held": is_held, "not in source": is_missing and bool(self.source)}
        return value._replace(group=group, features=features, lead=self.scorer.lead(group, features))

    def null_for(self, value: Value) -> Value:
        """The null that takes a value's place."""
        evidence = Evidence(value.evidence.nothing, position=value.evidence.position, kind="nothing")
        return self.scored(
            Value(None, b"null", evidence, value.located._replace(spans=[]), rivals=(value,)), is_held=False
        )

    def _as_amount(self, value: Value) -> Value:
        """Any other text stays as it is."""
        bares = [bare for thread in value.frame.threads for bare in thread.member.value.bares]
        fitting = (
            bare.first_of(each.spellings) for each in self.readings.amounts(value.value) for bare in bares
        )
        if not (texts := [text.encode() for text in fitting if text]):
            return value
        return value._replace(value=json.loads(texts[0]), respelled=texts[0], others=tuple(texts[1:]))

    def _places(self, value: Any, evidence: Evidence) -> list[Span]:
        if evidence.kind == "nothing" or isinstance(value, bool) or not self.source:
            return []
        if evidence.kind == "listed" and isinstance(value, str):
            words = value.replace("_", " ")
            forms = dict.fromkeys([value, words.lower(), words.title(), words.capitalize()])
            return sorted(span for form in forms for span in self.passages.spans(form))
        return self.passages.spans(value if isinstance(value, str) else json.dumps(value))
