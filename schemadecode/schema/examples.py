"""Checks a worked example, and writes its answer as the model would have to."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic_core import to_jsonable_python

from ..errors import InputError
from ..settings.model import Example
from ..text.passages import Passages, flattened
from .compiled import CompiledSchema
from .graph.containers import Node
from .graph.ordering import in_order, items_at, members_of, with_nulls
from .pointers import scalars_in
from .validate.quoting import unquoted


def plain_value(example: Example) -> Any:
    """An example may hold an instance of the schema's type."""
    try:
        return to_jsonable_python(example.value, by_alias=True)
    except ValueError as error:
        raise InputError(f"{example.place}: its value is not JSON: {error}") from error


def valid_value(example: Example, schema: CompiledSchema) -> Any:
    value = plain_value(example)
    for pointer, each in scalars_in(value):
        if isinstance(each, float) and not math.isfinite(each):
            raise InputError(
                f"{example.place}: {pointer or 'the value'} is NaN or infinite, which JSON lacks: use null"
            )
    if schema.validator.fault(value):
        value = with_nulls(value, [schema.root])
    if unfit := schema.validator.fault(value):
        raise InputError(f"{example.place}: 'expected' does not fit the schema: {unfit}")
    return value


def worked(
    examples: Iterable[Example], schema: CompiledSchema, indent: int | None
) -> tuple[tuple[str, str], ...]:
    """Each text with its answer."""
    pairs = [(each, answer_text(each, schema, indent)) for each in examples]
    firsts: dict[str, tuple[Example, str]] = {}
    for example, answer in pairs:
        first, its_answer = firsts.setdefault(flattened(example.text), (example, answer))
        if json.loads(its_answer) != json.loads(answer):
            raise InputError(f"{first.place} and {example.place} give one text two different answers")
    return tuple((example.text, answer) for example, answer in pairs)


def answer_text(example: Example, schema: CompiledSchema, indent: int | None) -> str:
    value = valid_value(example, schema)
    for pointer in unquoted(value, schema.root, example.text):
        raise InputError(f"{example.place}: {pointer or 'the value'} must be a quote, and is not in the text")
    return as_written(value, schema, indent)


def quoted_in(examples: Iterable[Example], schema: CompiledSchema) -> dict[str, bool]:
    """By a node's pointer: True if all its strings stand in their texts, and False if none does."""
    seen: dict[str, set[bool]] = defaultdict(set)
    for example in examples:
        passages = Passages(example.text)
        for node, text in _strings(valid_value(example, schema), [schema.root]):
            seen[node.pointer].add(bool(text and passages.spans(text)))
    return {pointer: each.pop() for pointer, each in seen.items() if len(each) == 1}


def _strings(value: Any, nodes: list[Node]) -> Iterator[tuple[Node, str]]:
    if isinstance(value, str):
        yield from ((node, value) for node in nodes)
    elif isinstance(value, dict):
        for key, inner in members_of(value, nodes).items():
            yield from _strings(value[key], inner)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _strings(item, items_at(nodes, index))


def as_written(value: Any, schema: CompiledSchema, indent: int | None) -> str:
    # A model that followed another order of keys would skip some.
    return json.dumps(in_order(value, [schema.root]), ensure_ascii=False, indent=indent)
