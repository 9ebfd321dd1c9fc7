"""Puts a value's evidence together with its place in the source, and scores it."""

from __future__ import annotations

import json
from functools import cached_property
from typing import Any, NamedTuple

from ...text.passages import Passages
from ..grounding.spans import Cover, Located, Span
from .context import Features, Lessons, surroundings
from .records import Evidence
from .scorer import Scorer, group_of, opinion, shipped
from .sides import together


class Value(NamedTuple):
    """A value that was written, or only proposed."""

    value: Any
    evidence: Evidence
    located: Located
    span: Span | None
    group: str
    features: Features
    lead: float  # over nothing, in nats
    rivals: tuple[Value, ...] = ()  # that lost to it

    @property
    def pointer(self) -> str:
        assert self.evidence.position
        return self.evidence.position.pointer()


class Assessor:
    """For one source."""

    def __init__(
        self, source: str, passages: Passages | None, lessons: Lessons, scorer: Scorer | None = None
    ) -> None:
        self.source, self._passages, self.lessons = source, passages, lessons
        self.scorer = scorer or shipped()

    @cached_property
    def passages(self) -> Passages:
        return self._passages or Passages(self.source)

    def assess(self, evidence: Evidence, text: bytes | bytearray, cover: Cover) -> Value:
        """`evidence` is of a finished value in `text`, and `cover` has the values before it."""
        assert evidence.position
        value = json.loads(bytes(text[evidence.start : evidence.end]).decode(errors="replace"))
        located = Located(evidence.position.pointer("*"), self._places(value, evidence))
        span = cover.likeliest(located, self.source) if located.spans else None
        return self.scored(
            Value(value, evidence, located, span, "", {}, 0.0), bool(span and cover.holds(span))
        )

    def scored(self, value: Value, is_held: bool) -> Value:
        """`is_held`: whether another value has its words."""
        group, span = group_of(value.evidence.kind, value.span is not None), value.span
        features = opinion(value.evidence, group)
        features |= self.lessons.features(value.located.field, value.value, self.source, span, is_held)
        features |= {"held": is_held, "in source": span is not None and group != "quote"}
        if group == "quote":
            features |= surroundings(value.value, self.source, span)
        return value._replace(group=group, features=features, lead=self.scorer.lead(group, features))

    def null_for(self, value: Value) -> Value:
        """The null that takes a value's place."""
        nothing = together(share for _, share in value.evidence.nothings)
        evidence = Evidence(nothing, position=value.evidence.position, kind="nothing")
        null = Value(None, evidence, value.located._replace(spans=[]), None, "", {}, 0.0, (value,))
        return self.scored(null, is_held=False)

    def _places(self, value: Any, evidence: Evidence) -> list[Span]:
        if evidence.kind == "nothing" or isinstance(value, bool) or not self.source:
            return []
        if evidence.kind == "listed" and isinstance(value, str):
            forms = dict.fromkeys(
                [value, *(each(value.replace("_", " ")) for each in (str.lower, str.title, str.capitalize))]
            )
            return sorted(span for form in forms for span in self.passages.spans(form))
        return self.passages.spans(value if isinstance(value, str) else json.dumps(value))
