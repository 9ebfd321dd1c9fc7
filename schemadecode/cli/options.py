"""Options that several commands share. Each is named after its keyword in the Python API."""

from __future__ import annotations

import functools
import inspect
import json
import os
import pkgutil
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ..errors import InputError, SettingsError
from ..settings.defaults import DEFAULT_BATCH_SIZE, JOB_MODEL
from ..settings.keywords import FitKeywords
from ..settings.penalty import Penalty, as_penalty

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
_IMPORT = re.compile(r"[^\W\d][\w.]+:[^\W\d][\w.]*")
APP_SETTINGS: dict[str, Any] = {
    "no_args_is_help": True,
    "add_completion": False,
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,
}
SCHEMA_HELP = "A JSON or YAML file, JSON text, a ready-made schema's name, or a type as module:Class."
PENALTY_HELP = "The repetition factor, other terms, or both: 1.3,frequency=0.3,dry_multiplier=0.8"

SchemaOrFitted = Annotated[str | None, Option(help=f"{SCHEMA_HELP}  [default: a fitted model's]")]
Model = Annotated[str, Option(help="A hub name, a folder or a GGUF file.")]
JobModel = Annotated[str | None, Option(help=f"A hub name, a folder or a GGUF file.  [default: {JOB_MODEL}]")]
Device = Annotated[str | None, Option(help="Such as cpu or cuda:0.  [default: the best one here]")]
Dtype = Annotated[str | None, Option(help="float32, float16, bfloat16 or int8.  [default: by the device]")]
Fields = Annotated[list[str] | None, Option("--field", help="Score only this one. It may be repeated.")]
Skip = Annotated[list[str] | None, Option("--skip-field", help="Leave this one out. It may be repeated.")]
Progress = Annotated[bool, Option(help="Show a progress bar.")]

# Groups for `with_options`. Their defaults are those of the Python API.
ROWS = {
    "text_field": (str, Option(help="The field or column that holds the document.  [default: text]")),
    "template": (str, Option(help="Each row's prompt, with {text} or other fields in braces.")),
}
FILES = {
    "format": (str, Option(help="The input's, if it is not detected.")),
    "encoding": (str, Option(help="The input's, if it is not detected.")),
    "sheet": (str, Option(help="The name of an Excel sheet.")),
}
JOB = {
    "on_long": (
        str,
        Option(help="For a document that is too long: chunk, error or truncate.  [default: chunk]"),
    ),
    "chunk_tokens": (int, Option(help="Split each document into pieces of this many tokens.")),
    "batch_size": (int, Option(help=f"Documents at a time.  [default: {DEFAULT_BATCH_SIZE}]")),
}
GRAMMAR = {
    "key_order": (str, Option(help="schema, or any.  [default: schema]")),
    "indent": (int, Option(help="Spaces per level.  [default: one line]")),
    "refs": (list[str], Option("--ref", metavar="URI=FILE", help="A schema that $ref may name.")),
    "limits": (list[str], Option("--set-limit", metavar="NAME=N", help="A limit on the schema's size.")),
}
GENERATION = {
    "instruction": (str, Option(help="What to do with each document.")),
    "examples": (Path, Option(help="Worked examples: rows with the text and an `expected` value.")),
    "penalty": (str, Option(help=PENALTY_HELP)),
    "max_tokens": (int, Option(help="A budget for each document, which is closed in time.  [default: none]")),
    "on_budget": (
        str,
        Option(help="close the document in time, or error.  [default: close, with --max-tokens]"),
    ),
    "loop_guard": (bool, Option("--loop-guard/--no-loop-guard", help="[default: on with a penalty]")),
    "temperature": (float, Option(help="[default: 0, greedy]")),
    "top_k": (int, Option(help="Sample among this many tokens.")),
    "top_p": (float, Option(help="Sample among the tokens that hold this much probability.")),
    "min_p": (float, Option(help="Drop tokens below this share of the best one's probability.")),
    "seed": (int, Option(help="Makes sampling repeatable.")),
    "show_schema": (
        bool,
        Option("--show-schema/--no-show-schema", help="In the prompt.  [default: if it helps]"),
    ),
    "reasoning_end": (str, Option(help="Let the model write freely up to this marker first.")),
    "reasoning_tokens": (int, Option(help="The budget for that reasoning.")),
    "confidence": (
        bool,
        Option("--confidence", help="Give each value's chance of being right, and its runners-up."),
    ),
    "grounded": (
        bool,
        Option(
            "--grounded/--no-grounded",
            help="Quote every string from the document, or use none of it.  [default: a job prefers quotes]",
        ),
    ),
    "source": (str, Option(help="The text to quote from.  [default: the prompt, or each row's text]")),
    "allowance": (
        str,
        Option(help="In nats: more finds more values, and more wrong ones. off does not weigh."),
    ),
    "max_error": (
        float,
        Option(help="With a fitted model: the share of values outside needs_review that may be wrong."),
    ),
    "locale": (str, Option(help="How the documents write numbers and dates, such as de_DE.")),
    "extra_keys": (
        bool,
        Option("--extra-keys/--no-extra-keys", help="[default: on, but not in a job or if grounded]"),
    ),
    "chat_template_kwargs": (str, Option(metavar="JSON", help="Variables for the model's chat template.")),
    "timeout": (float, Option(help="Seconds for each document.")),
    "backend": (str, Option(help="llguidance or fsm.  [default: llguidance]")),
    **GRAMMAR,
}
FITTING = {name: each for name, each in GENERATION.items() if name in FitKeywords.__annotations__}

Command = Callable[..., None]


def parse_penalty(text: str) -> Penalty:
    """A number, `name=value` pairs after it or alone, or a JSON object."""
    if text.lstrip().startswith("{"):
        return as_penalty(_value(text))
    first, *rest = text.split(",")
    terms = _pairs("--penalty", [first if "=" in first else f"repetition={first}", *rest])
    return as_penalty({name: _value(value) for name, value in terms.items()})


def read_lines(path: Path) -> list[str]:
    try:
        raw = path.read_bytes()
        lines = [line for line in raw.decode(json.detect_encoding(raw)).splitlines() if line.strip()]
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot read {path} as UTF-8 or UTF-16 text: {error}") from error
    if not lines:
        raise InputError(f"{path} holds no text")
    return lines


def read_examples(path: Path | None) -> Any:
    from ..batch.output.sources import examples_in
    from ..batch.readers.documents import Reading

    return examples_in(path, Reading()) if path else None


def print_table(rows: list[dict[str, Any]]) -> None:
    from ..evaluation.report.tables import as_text

    print(as_text(rows))


def imported(schema: Any) -> Any:
    """The type that `module:Class` names. Only commands import: elsewhere a name may be a stranger's."""
    if not isinstance(schema, str) or not _IMPORT.fullmatch(schema) or os.path.exists(schema):
        return schema
    sys.path.append(os.getcwd())
    try:
        return pkgutil.resolve_name(schema)
    except (ImportError, AttributeError) as error:
        raise SettingsError(f"cannot import the schema {schema}: {error}") from error


def _value(text: str) -> Any:
    for parse in (json.loads, float):
        try:
            return parse(text)
        except ValueError:
            pass
    return text


def _pairs(flag: str, entries: list[str]) -> dict[str, str]:
    for entry in entries:
        if "=" not in entry:
            raise SettingsError(f"{flag} takes NAME=VALUE, not {entry!r}")
    return {name.strip(): value.strip() for name, _, value in (entry.rpartition("=") for entry in entries)}


_PARSERS: dict[str, Callable[[Any], Any]] = {
    "penalty": parse_penalty,
    "allowance": lambda text: False if text == "off" else _value(text),
    "chat_template_kwargs": _value,
    "refs": lambda entries: _pairs("--ref", entries),
    "limits": lambda entries: {name: _value(each) for name, each in _pairs("--set-limit", entries).items()},
}


def with_options(shared: dict[str, Any]) -> Callable[[Command], Command]:
    """Replaces a command's `**keywords` by the shared options. It receives only those that were given."""
    return functools.partial(_taking, shared)


def _taking(shared: dict[str, Any], command: Command) -> Command:
    signature = inspect.signature(command, eval_str=True)
    own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
    added = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
        )
        for name, (kind, option) in shared.items()
    ]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        if "schema" in given:
            given["schema"] = imported(given["schema"])
        chosen = {name: value for name in shared if (value := given.pop(name)) not in (None, [])}
        command(
            **given, **{name: _PARSERS.get(name, lambda same: same)(each) for name, each in chosen.items()}
        )

    run.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in own + added}
    return run
