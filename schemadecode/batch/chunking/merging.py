"""Merges the records of a document's pieces into one. Each value keeps its span and its flags."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ...decoding.grounding.spans import Span, overlap
from ...decoding.result import Result
from ...schema.pointers import child_pointer, existing_part
from .chunks import Piece

FLAGS = ("closed", "loops", "overruled", "ungrounded")


class Found(NamedTuple):
    """A value with what is known of it. A container holds more of these."""

    value: Any
    piece: Piece
    span: Span | None = None  # in the whole document
    flags: frozenset[str] = frozenset()
    confidence: float = 1.0
    others: tuple[Any, ...] = ()  # what it was chosen over
    alternatives: tuple[tuple[Any, float], ...] = ()

    @staticmethod
    def of(result: Result, piece: Piece, loads: Callable[[str], Any] = json.loads) -> Found:
        record = loads(result.text)
        flagged = {name: {existing_part(each, record) for each in getattr(result, name)} for name in FLAGS}

        def wrapped(value: Any, pointer: str) -> Found:
            if isinstance(value, dict):
                value = {key: wrapped(item, child_pointer(pointer, key)) for key, item in value.items()}
            elif isinstance(value, list):
                value = [wrapped(item, child_pointer(pointer, at)) for at, item in enumerate(value)]
            span = result.spans.get(pointer)
            flags = frozenset(name for name in FLAGS if pointer in flagged[name])
            confidence = (result.confidence or {}).get(pointer, 1.0)
            span = span and (piece.start + span[0], piece.start + span[1])
            return Found(
                value, piece, span, flags, confidence, (), tuple((result.alternatives or {}).get(pointer, ()))
            )

        return wrapped(record, "")

    @property
    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: item.plain for key, item in self.value.items()}
        return [item.plain for item in self.value] if isinstance(self.value, list) else self.value

    @property
    def text(self) -> str:
        """Equal for equal values."""
        return json.dumps(self.plain, sort_keys=True)

    def walk(self, pointer: str = "") -> Iterator[tuple[str, Found]]:
        yield pointer, self
        if isinstance(self.value, dict | list):
            for key, item in self.value.items() if isinstance(self.value, dict) else enumerate(self.value):
                yield from item.walk(child_pointer(pointer, key))


def merged(records: list[Found]) -> Found:
    """`records` are for one place in the record, in the order of their pieces."""
    given = [each for each in records if each.value is not None]
    # A piece that had to give up on a value says nothing against another that found it.
    flags = frozenset(
        name for each in records for name in each.flags if name in ("closed", "loops") or not given
    )
    groups: dict[Any, list[Found]] = {}
    for each in given:
        is_container = isinstance(each.value, dict | list)
        groups.setdefault(type(each.value) if is_container else each.text, []).append(each)
    if not groups:
        return records[0]._replace(flags=flags)
    winners, *losers = sorted(groups.values(), key=_support, reverse=True)
    best = max(winners, key=lambda each: (not each.flags, each.confidence))
    value = best.value
    if isinstance(value, dict):
        keys = dict.fromkeys(key for each in winners for key in each.value)
        value = {key: merged([each.value[key] for each in winners if key in each.value]) for key in keys}
    elif isinstance(value, list):
        value = _joined(winners)
    others = tuple(group[0].plain for group in losers)
    return best._replace(value=value, flags=flags | best.flags, others=others)


def _support(group: list[Found]) -> float:
    """A value's chances, summed. A place that two pieces share counts once."""
    by_place: dict[Any, float] = {}
    for each in group:
        place = each.span or each.piece.start
        weight = each.confidence / (2 if each.flags else 1)
        by_place[place] = max(by_place.get(place, 0.0), weight)
    return sum(by_place.values())


def _joined(lists: list[Found]) -> list[Found]:
    items: list[Found] = []
    recent: list[int] = []  # of the items that the next piece may have as well
    for each in lists:
        recent = [at for at in recent if items[at].piece.end > each.piece.start]
        unmatched = list(recent)
        for item in each.value:
            twin = next((at for at in unmatched if _is_double(items[at], item)), None)
            if twin is None:
                recent.append(len(items))
                items.append(item)
            else:
                unmatched.remove(twin)
                items[twin] = max(items[twin], item, key=lambda one: len(one.text))  # the other may be cut
    return items


def _is_double(earlier: Found, later: Found) -> bool:
    """Whether two items, of pieces that overlap, stand for the same place."""
    first, second = ({at: each.span for at, each in item.walk() if each.span} for item in (earlier, later))
    if shared := first.keys() & second.keys():
        return all(overlap(first[pointer], second[pointer]) for pointer in shared)
    if earlier.text != later.text:
        return False
    # With no spans, an item is a second one only if the later piece has its text again past the overlap.
    fresh = later.piece.text[earlier.piece.end - later.piece.start :]
    texts = [str(each.value) for _, each in later.walk() if type(each.value) in (str, int, float)]
    located = [text for text in texts if text in later.piece.text]
    return not located or not all(text in fresh for text in located)
