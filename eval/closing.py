"""Holds closing and the loop guard against MaskBench: the one must always act, the other seldom."""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

from schemadecode.decoding.repetition.members import first_loop
from schemadecode.errors import SchemaDecodeError, SchemaWarning
from schemadecode.evaluation.masks import MaskCase
from schemadecode.evaluation.metrics.judge import CANNOT_TELL, Judge
from schemadecode.grammar.compiled import compile_for_writing
from schemadecode.requests.request import parse_request
from schemadecode.scheduling.runtime import Runtime
from schemadecode.scheduling.sequence import Sequence, refused
from schemadecode.text.spelling import SURROGATE

_LONGEST_INSTANCE, _SPARE = 200, 8


def _valid_instances(case: MaskCase, runtime: Runtime) -> list[list[int]]:
    texts = (json.dumps(data, ensure_ascii=False) for data, valid in case.instances if valid)
    return [runtime.model.chat.tokenize(text) for text in texts if not SURROGATE.search(text)]


def _sequence(runtime: Runtime, case: MaskCase, limit: int, seed: int) -> Sequence:
    keywords = {"max_tokens": limit, "temperature": 1.0, "seed": seed, "show_schema": False}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SchemaWarning)
            return runtime.sequence(runtime.prepare(parse_request(case.schema, keywords)), "Write.")
    except SchemaDecodeError as error:
        return refused(error)


def closing_rows(runtime: Runtime, cases: Iterable[MaskCase], budget: int | None) -> Iterator[dict[str, Any]]:
    """Samples a document per schema. With no `budget`, it gets its shortest instance's length and 8 more."""

    def work() -> Iterator[tuple[tuple[MaskCase, int], Sequence]]:
        for seed, case in enumerate(cases):
            lengths = [len(tokens) for tokens in _valid_instances(case, runtime)]
            if lengths and min(lengths) <= _LONGEST_INSTANCE:
                limit = budget or min(lengths) + _SPARE
                yield (case, limit), _sequence(runtime, case, limit, seed)

    for (case, limit), sequence in runtime.run(work(), 32, in_order=False):
        try:
            result = sequence.result()
        except SchemaDecodeError as error:
            yield {"name": case.name, "outcome": type(error).__name__, "detail": str(error)}
            continue
        fault = "over its budget" if len(result.tokens) > limit else Judge(case.schema).fault(result.text)
        outcome = "valid" if fault is None else "unjudged" if fault.startswith(CANNOT_TELL) else "invalid"
        yield {"name": case.name, "outcome": outcome, "detail": fault}


def loop_guard_rows(runtime: Runtime, cases: Iterable[MaskCase]) -> Iterator[dict[str, Any]]:
    """A row per valid instance that the grammar takes: whether the loop guard would have stepped in."""
    for case in cases:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", SchemaWarning)
                request = parse_request(case.schema, {"key_order": "any"})
                compiled = compile_for_writing(request.schema, runtime.vocabulary, request.options)
        except SchemaDecodeError:
            continue
        for tokens in _valid_instances(case, runtime):
            pieces = [runtime.vocabulary.pieces[token] for token in tokens]
            if compiled.start().feed(b"".join(pieces)):
                loop = first_loop(compiled.start(), pieces, compiled.endings)
                yield {"name": case.name, "outcome": "quiet" if loop is None else "fires", "detail": loop}
