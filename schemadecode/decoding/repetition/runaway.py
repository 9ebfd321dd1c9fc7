"""Notices an answer that has long said nothing new, however its repeats are mixed."""

from __future__ import annotations

import re
from decimal import Decimal

from ...errors import LoopError
from ...grammar.compiled import Compiled
from ...grammar.matcher.events import Mark, events_in
from ...grammar.matcher.position import Position
from ...readings.source import Readings
from ...text.repeats import repeating_tail
from ...text.vocabulary import Vocabulary
from ..roles import kind_of
from ..tuning import FOR_EACH_WORD, MOST_STEPS, PATIENCE, ROUNDS

_WORD = re.compile(r'"[^"]*":|(\d+(?:\.\d+)?|[^\W\d_]+)')  # keys are passed over


def is_stale(
    stream: list[int], vocabulary: Vocabulary, readings: Readings, compiled: Compiled | None = None
) -> bool:
    """A word is news the first time, and for as long as the source has it as often. Counting is no news."""
    pieces = [vocabulary.pieces[token] for token in stream]
    text = b"".join(pieces)
    unit = repeating_tail(text, ROUNDS)

    def is_old(count: int) -> bool:
        whole, before = (each.decode(errors="replace") for each in (text, b"".join(pieces[:-count])))
        return bool(before) and not _has_news(whole, before, readings, unit)

    if not is_old(PATIENCE):
        return False
    earlier, are_labels = b"".join(pieces[:-PATIENCE]), False
    if compiled and (then := compiled.start().feed(earlier)) and (now := then.feed(text[len(earlier) :])):
        if (
            len(compiled.endings.ending(then) or b"")
            > len(compiled.endings.ending(now) or b"") + MOST_STEPS // 2
        ):
            return False  # the schema itself demands these tokens
        are_labels = _are_labels(then, text[len(earlier) :])
    return (unit is not None and not are_labels) or is_old(
        PATIENCE + FOR_EACH_WORD * len(readings.source.split())
    )


def _are_labels(position: Position, text: bytes) -> bool:
    """Whether a text has values, and the schema lists them all."""
    closed = [each.position for each in events_in(position, text) if each.mark is Mark.CLOSE]
    return bool(closed) and all(kind_of(each) in ("listed", "nothing") for each in closed)


def _has_news(whole: str, before: str, readings: Readings, unit: bytes | None) -> bool:
    for word in filter(None, dict.fromkeys(reversed(_WORD.findall(whole, len(before))[1:-1]))):
        is_number = word[0].isdigit()
        pattern = re.compile(rf"(?<!\d){re.escape(word)}(?!\d)" if is_number else word)
        in_source = len(pattern.findall(readings.source))
        if is_number:
            in_source = max(in_source, len(readings.numbers.by_value.get(Decimal(word), ())))
        is_first = not (unit and is_number) and not pattern.search(before)
        if is_first or (in_source and in_source >= len(pattern.findall(whole))):
            return True
    return False


def loop_error(text: bytes, is_guarded: bool = False) -> LoopError:
    cure = "reword the prompt, or set" if is_guarded else "set penalty=1.3 to steer it out, or"
    advice = f"{cure} loop_guard=False if the answer really does repeat"
    return LoopError(f"the model keeps repeating itself: {advice}", text.decode(errors="replace"))
