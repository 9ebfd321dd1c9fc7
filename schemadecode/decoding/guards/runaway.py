"""With no budget to end it, an answer that plainly loops is an error long before the context's end."""

from __future__ import annotations

import re
from collections.abc import Callable
from decimal import Decimal

from ...errors import LoopError
from ...readings.source import Readings
from ...text.repeats import repeating_tail
from ..evidence.records import Step

EVERY = 64  # tokens between two checks
_PATIENCE = 256  # tokens that may bring nothing new
_FOR_EACH_WORD = 4  # further tokens, since each word of the source may get a label
_ROUNDS = 3
_WORD = re.compile(r'"[^"]*":|(\d+(?:\.\d+)?|[^\W\d_]+)')  # keys are passed over


def check_progress(
    text: bytes | bytearray,
    start_of: Callable[[int], int | None],
    readings: Readings,
    is_labels: bool = False,
) -> None:
    """`start_of` gives the offset of the last so many tokens, or None if they may not be judged.

    A word is news the first time, and for as long as the source has it as often. Counting is no news.
    """
    is_periodic = not is_labels and repeating_tail(bytes(text), _ROUNDS) is not None
    start = start_of(_PATIENCE + (0 if is_periodic else _FOR_EACH_WORD * len(readings.source.split())))
    if start is None:
        return
    whole, before = (part.decode(errors="replace") for part in (text, text[:start]))
    for word in filter(None, dict.fromkeys(reversed(_WORD.findall(whole, len(before))[1:-1]))):
        is_number = word[0].isdigit()
        pattern = re.compile(rf"(?<!\d){re.escape(word)}(?!\d)" if is_number else word)
        in_source = len(pattern.findall(readings.source))
        if is_number:
            in_source = max(in_source, len(readings.numbers.by_value.get(Decimal(word), ())))
        is_first = not (is_periodic and is_number) and not pattern.search(before)
        if is_first or (in_source and in_source >= len(pattern.findall(whole))):
            return
    raise LoopError(
        "the model keeps repeating itself: set penalty=1.3 to steer it out, "
        "or loop_guard=False if the answer really does repeat",
        whole,
    )


def is_open_ended(step: Step) -> bool:
    """Whether a token is part of a number or of a string that the schema does not list."""
    position = step.after
    if position.in_string:
        return all(leaf.role != "listed" for leaf, _ in position.live)
    return position.text[-1:].isdigit()
