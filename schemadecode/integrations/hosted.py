"""For hosted models, which take no mask: ask, check, and ask again."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from ..decoding.repetition.members import first_loop
from ..errors import GenerationError, InputError, SettingsError
from ..grammar.endings.search import Endings
from ..grammar.matcher.position import Position
from ..models.prompts import Prompt, as_messages, source_of
from ..schema.compiled import CompiledSchema, compile_cached
from ..schema.graph.containers import Node
from ..schema.load.schema_text import SchemaText
from ..schema.loading import load
from ..schema.pointers import scalars_in
from ..schema.prompt.outline import as_json
from ..schema.validate.quoting import has_quotes, unquoted
from ..schema.validate.validator import Validator
from ..schema.validate.values import checked_value
from ..settings.checks import Count, check
from ..settings.model import Settings, grammar_options
from ..settings.parts import GrammarOptions
from ..settings.penalty import Penalty
from ..text.answers import final_answer
from ..text.layout import Layout

_PIECE = re.compile(rb"\w+|.", re.DOTALL)


def generate_hosted(
    complete: Callable[..., str | None],
    schema: Any,
    prompt: Prompt = None,
    *,
    dialect: str,
    penalty: Penalty | float | None = None,
    attempts: int = 3,
    stop_list: Sequence[str] = (),
    show_schema: bool = True,
    refs: Mapping[str, Any] | None = None,
    limits: Mapping[str, int] | None = None,
    loop_guard: bool | None = None,
) -> Any:
    """A value that fits the schema, from `complete(messages, **params)`, which gives the reply's text.

    `params` is the part of the penalty that `dialect` has; a `PenaltyWarning` names the rest. A reply that is
    invalid, loops, or holds a phrase of `stop_list` is sent back with the reason. With no penalty, only
    a string can count as a loop; `loop_guard` set to True or False checks everything, or nothing.

        generate_hosted(ask, "review", "Loved the kettle.", dialect="openai", penalty=Penalty(frequency=0.3))
    """
    check("attempts", attempts, Count)
    if isinstance(stop_list, str) or not all(isinstance(each, str) and each for each in stop_list):
        raise SettingsError(f"stop_list must be a list of phrases, not {stop_list!r}")
    options = grammar_options({"key_order": "any", "refs": refs, "limits": limits})
    loaded = load(schema, options.limits)
    compiled = compile_cached(loaded, options)
    compiled.warn(stacklevel=2)
    settings = Settings.of({"penalty": penalty, "loop_guard": loop_guard})
    params = settings.penalty.to_params(dialect, drop=True)
    messages, reasons = as_messages(prompt, as_json(loaded.shown) if show_schema else None), []
    document = _document(prompt) if has_quotes(compiled.nodes) else None
    validator, may_start = compiled.validator, _first_characters(compiled.root)
    for _ in range(attempts):
        reply = complete(list(messages), **params) or ""
        if not isinstance(reply, str):
            raise InputError(f"complete must return the reply's text, not {type(reply).__name__}")
        text = final_answer(reply, may_start, partial(_fits, validator))
        try:
            value = checked_value(text, validator, loaded.adapter)
            written = json.loads(text)
            _check_phrases(written, stop_list)
            _check_loops(written, compiled, settings)
            if document is not None:
                _check_quotes(written, compiled, document)
            return value
        except GenerationError as error:
            reasons.append(str(error))
        said = text or reply.strip()  # a long thought would crowd out the answer
        messages += [
            {"role": "assistant", "content": said[:2000] or "(nothing)"},
            {"role": "user", "content": f"That cannot be used, since {reasons[-1]}. Answer with JSON alone."},
        ]
    raise GenerationError(
        f"none of {attempts} replies could be used: {'; '.join(dict.fromkeys(reasons))}", reply
    )


def _first_characters(root: Node) -> str:
    kinds = {"{": root.objects, "[": root.arrays, '"': root.texts, "-0123456789tfn": root.bares}
    return "".join(characters for characters, parts in kinds.items() if parts)


def _fits(validator: Validator, text: str) -> bool:
    try:
        checked_value(text, validator)
    except GenerationError:
        return False
    return True


def _document(prompt: Prompt) -> str:
    """What quotes are taken from: the prompt's text, or its last user message."""
    if not (document := source_of(prompt)):
        raise InputError("the schema has a quote (x-quote), but the prompt has no user's text to quote from")
    return document


def _check_quotes(value: Any, compiled: CompiledSchema, document: str) -> None:
    if pointers := unquoted(value, compiled.root, document):
        places = ", ".join(pointer or "the root" for pointer in pointers[:10])
        raise GenerationError(f"the value at {places} is not copied word for word from the text")


def _check_phrases(value: Any, stop_list: Sequence[str]) -> None:
    text = json.dumps(value, ensure_ascii=False).casefold()
    for phrase in stop_list:
        if json.dumps(phrase, ensure_ascii=False)[1:-1].casefold() in text:
            raise GenerationError(f"the output holds the forbidden phrase {phrase!r}")


def _check_loops(value: Any, compiled: CompiledSchema, settings: Settings) -> None:
    loops: Iterable[str | None] = ()
    if settings.guards_loops:
        loops = [_loop_in(value, compiled)]
    elif settings.loop_guard is None:  # honest data repeats its items, but seldom a phrase within one string
        prose = compile_cached(SchemaText('{"type": "string"}'), GrammarOptions())
        texts = {pointer: each for pointer, each in scalars_in(value) if isinstance(each, str)}
        loops = (pointer for pointer, text in texts.items() if _loop_in(text, prose) is not None)
    for pointer in loops:
        if pointer is not None:
            raise GenerationError(f"the output repeats itself at {pointer or 'the root'}")


def _loop_in(value: Any, compiled: CompiledSchema) -> str | None:
    text = json.dumps(value, ensure_ascii=False)  # in the layout that the loop guard follows
    start, endings = Position.start(compiled.root, Layout()), Endings(compiled.nodes, Layout())
    return first_loop(start, _PIECE.findall(text.encode()), endings)
