"""The commands that need only a schema."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from .options import FAILED, GRAMMAR, SCHEMA_HELP, with_options

_MOST_PLACES = 3

SchemaArgument = Annotated[str, Argument(help=SCHEMA_HELP)]


def _by_keyword(entries: list[tuple[str, str]]) -> list[str]:
    places: dict[str, list[str]] = {}
    for pointer, keyword in entries:
        places.setdefault(keyword, []).append(pointer or "the root")
    return [
        f"{keyword}: {', '.join(found[:_MOST_PLACES])}" + (f" and {more:,} more" if more > 0 else "")
        for keyword, found in places.items()
        for more in [len(found) - _MOST_PLACES]
    ]


@with_options(GRAMMAR)
def check(
    schema: SchemaArgument,
    as_json: Annotated[bool, Option("--json", help="List every place, as JSON.")] = False,
    strict: Annotated[bool, Option("--strict", help="Exit with 1 if there is a warning.")] = False,
    **keywords: Any,
) -> None:
    """Say how each keyword of a schema is enforced, and warn of those that have no effect."""
    from ..grammar.survey import survey

    found = survey(schema, keywords)
    if as_json:
        print(json.dumps(found._asdict(), ensure_ascii=False, indent=1))
    else:
        print(f"The schema is usable, read as draft {found.draft}.")
        for title, lines in {
            "The grammar enforces": _by_keyword(found.grammar),
            "A guard enforces": _by_keyword(found.guard) + found.also_guarded,
            "Only annotations": _by_keyword(found.annotations),
            "Warnings": found.warnings,
        }.items():
            if lines:
                print(f"\n{title}:", *lines, sep="\n  ")
    if strict and found.warnings:
        raise Exit(FAILED)


@with_options(GRAMMAR)
def export(
    schema: SchemaArgument,
    output: Annotated[Path | None, Option(help="[default: stdout]")] = None,
    **keywords: Any,
) -> None:
    """Write a schema as a Lark grammar for hosts of llguidance: vLLM, SGLang, llama.cpp."""
    from ..grammar.survey import exported
    from ..storage import replacing

    grammar, notes = exported(schema, keywords)
    if output is None:
        print(grammar, end="")
    else:
        with replacing(output) as file:
            file.write(grammar.encode())
    for note in notes:
        print(f"warning: {note}", file=sys.stderr)
