"""Takes one of the decoder's rules out, so that check_decoder.py can measure what is lost without it."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

from schemadecode.decoding.rules import spelling

_hear = spelling.hear


def _own_value_alone(own: Any) -> Any:
    yield from ()
    return [own]


# By rule, what stands in for each of its parts.
RULES: dict[str, dict[str, Callable[..., Any]]] = {
    "loops": {"steps.vetoes.is_demanded": lambda *_: True},
    "repeats": {
        "search.search.Search._again": lambda _, turn, __: turn._replace(
            cursor=turn.cursor._replace(repetition=turn.cursor.repetition._replace(repeat=None))
        )
    },
    "lowering": {
        "repetition.members.Repetition.losses": lambda *_: {},
        "steps.question.phrase_losses": lambda *_: {},
    },
    "early-ends": {"steps.question.Question._is_ended_by_penalty": lambda *_: False},
    "spelling": {"steps.question.hear": lambda *given: (None, _hear(*given)[1])},
    "weighing": {"evidence.policy.Policy.weighs": lambda *_: False},
    "readings": {"search.branches.readings_for": _own_value_alone},
    "giving-way": {"evidence.ledger.Ledger._yielding": lambda *_: []},
}


def without(rules: list[str]) -> ExitStack:
    stack = ExitStack()
    for rule in rules:
        for name, stand_in in RULES[rule].items():
            stack.enter_context(patch(f"schemadecode.decoding.{name}", stand_in))
    return stack
