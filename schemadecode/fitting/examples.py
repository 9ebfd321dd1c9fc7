"""Chooses worked examples: between them, they should show every field with as many values as may be."""

from __future__ import annotations

from collections import Counter

from ..errors import InputError
from ..requests.request import Request
from ..schema.comparison import leaves
from ..schema.examples import answer_text
from ..settings.model import Example
from .labels import Label

_MOST_CHARACTERS = 4000


def chosen_examples(labels: list[Label], request: Request, count: int) -> list[dict[str, object]]:
    """As the keyword `examples` takes them."""
    left = [each for each in labels if _can_be_shown(each, request)]
    shown: Counter[object] = Counter()
    chosen: list[Label] = []

    def novelty(label: Label) -> float:
        return sum(0.5 ** shown[each] for each in _parts(label)) / len(label.document.text) ** 0.25

    while left and len(chosen) < count and sum(len(each.document.text) for each in chosen) < _MOST_CHARACTERS:
        chosen.append(left.pop(max(range(len(left)), key=lambda at: novelty(left[at]))))
        shown.update(_parts(chosen[-1]))
    # The richest come first, and a model imitates the last ones most.
    return [{"text": each.document.text, "expected": each.value} for each in chosen]


def _parts(label: Label) -> set[tuple[str, object]]:
    """Each field as filled or empty, and each value."""
    found = set(leaves(label.value))
    return {*found, *((field, value != "null") for field, value in found)}


def _can_be_shown(label: Label, request: Request) -> bool:
    try:
        answer_text(Example(label.document.text, label.value, label.place), request.check(), None)
    except InputError:
        return False
    return True
