"""Takes a grammar in any of the forms that users hold, and refuses one that cannot be used."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import llguidance

from ...errors import GrammarError, SettingsError, concerning
from ...settings.parts import Limits
from ...text.spelling import SURROGATE
from ..load.bundled import GRAMMARS
from ..load.files import read_text
from . import trial
from .gbnf import as_lark, is_gbnf
from .lexemes import Keywords, check_features
from .patterns import as_terminal, pattern_of

KINDS = ("regex", "grammar", "choices")
# They bound one step, during which the whole batch waits.
STEP_LIMITS = {"max_items_in_row": 20_000, "step_max_items": 500_000, "step_lexer_fuel": 500_000}
_MOST_CHARACTERS, _MOST_SECONDS = 500_000, 10
_PLACE = re.compile(r"(?:at )?(\d+)\(\d+\): ")
_QUOTED_LINES = re.compile(r"\n(?: *\d+ \||<non-verbose/>).*", re.DOTALL)


@dataclass(frozen=True)
class TextGrammar:
    lark: str
    outline: str  # how a prompt words it
    choices: tuple[str, ...] = ()  # if it is only a list of them
    literals: str = ""  # the same with its literals whole, if they were split

    @cached_property
    def keywords(self) -> Keywords:
        return Keywords(self.literals or self.lark)

    @property
    def definition(self) -> str:
        """For a matcher. Forced tokens are ours to find, since a host may split their text in another way."""
        return llguidance.LLMatcher.grammar_from_lark(self.lark + '\n%llguidance {"no_forcing": true}')


def ready_made_grammars() -> dict[str, Path]:
    return {path.stem: path for path in sorted((GRAMMARS / "lark").glob("*.lark"))}


def load_grammar(given: Mapping[str, Any], reads_files: bool = True) -> TextGrammar | None:
    """From the one of `KINDS` that is given, if any is."""
    kinds = [kind for kind in KINDS if given.get(kind) is not None]
    if len(kinds) > 1:
        raise SettingsError(f"give only one of {' and '.join(kinds)}")
    with concerning("grammar"):
        if kinds == ["regex"]:
            return _from_regex(pattern_of(given["regex"]))
        if kinds == ["choices"]:
            return _from_choices(given["choices"])
        return _from_text(*_text_of(given["grammar"], reads_files)) if kinds else None


@lru_cache(64)
def _from_regex(pattern: str) -> TextGrammar:
    _check_text(pattern, "the regex", pattern)
    outline = f"Answer with only a text that matches this regular expression: {pattern}"
    grammar = TextGrammar(f"start: {as_terminal(pattern)}", outline)
    if fault := _fault(grammar):
        raise GrammarError(f"the regex cannot be used: {_PLACE.sub('', fault, 1)}")
    return grammar


def _from_choices(given: Any) -> TextGrammar:
    is_list = isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping)
    choices = list(given) if is_list else []
    if not choices or not all(isinstance(each, str) for each in choices):
        raise GrammarError(f"choices must be a list of one text or more, not {given!r:.100}")
    _check_text("".join(choices), "the list of choices", "".join(choices))
    if len(choices) > Limits.enum_values:
        raise GrammarError(f"there are {len(choices):,} choices: the limit is {Limits.enum_values:,}")
    choices = sorted(choices) if isinstance(given, set | frozenset) else list(dict.fromkeys(choices))
    spelled = (json.dumps(each, ensure_ascii=False).replace("\x7f", r"\u007f") for each in choices)
    outline = "\n".join(["Answer with only one of these:", *choices])
    return TextGrammar(f"start: CHOICE\nCHOICE: {' | '.join(spelled)}", outline, tuple(choices))


def _text_of(grammar: Any, reads_files: bool) -> tuple[str, str]:
    """With its name, for errors."""
    if not isinstance(grammar, str | os.PathLike):
        raise GrammarError(f"grammar must be Lark or GBNF text, a path or a name, not {grammar!r:.100}")
    if isinstance(grammar, str) and not (reads_files and os.path.isfile(grammar)):
        if not re.fullmatch(r"(?:\w:\\)?[^:\n]*[^:\s]", grammar):
            return grammar, "the grammar"
        if grammar not in (known := ready_made_grammars()):
            forms = "a grammar, a file" if reads_files else "a grammar"
            raise GrammarError(f"{grammar[:200]!r} is not {forms} or a ready-made name ({', '.join(known)})")
        grammar = known[grammar]
    return read_text(Path(grammar), _MOST_CHARACTERS, GrammarError), os.fspath(grammar)


@lru_cache(64)
def _from_text(text: str, name: str) -> TextGrammar:
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    _check_text(text, name, text.strip())
    lark, literals = as_lark(text, name) if is_gbnf(text) else (text, "")
    check_features(lark, name)
    grammar = TextGrammar(
        lark, f"Answer with only a text that fits this grammar:\n{text.strip()}", (), literals
    )
    if not (fault := _fault(grammar)):
        return grammar
    if not (place := _PLACE.match(fault)):
        raise GrammarError(f"{name} cannot be used: {fault}")
    lines = lark.split("\n")
    line = min(int(place[1]), len(lines))
    where = f"line {line}" if lark is text else f"rule {lines[line - 1].partition(':')[0].lower()}"
    raise GrammarError(f"{name}, {where.replace('rule start', 'rule root')}: {fault[place.end() :]}")


def _check_text(text: str, name: str, gist: str) -> None:
    if not gist:
        raise GrammarError(f"{name} is empty")
    if len(text) > _MOST_CHARACTERS:
        raise GrammarError(f"{name} is too long: the limit is {_MOST_CHARACTERS:,} characters")
    if SURROGATE.search(text):
        raise GrammarError(f"{name} holds half of a surrogate pair, which is not a character")


def _fault(grammar: TextGrammar) -> str:
    command = [sys.executable, "-I", "-S", trial.__file__, str(Path(llguidance.__file__).parents[1])]
    given = json.dumps([grammar.definition, STEP_LIMITS]).encode()
    try:
        run = subprocess.run(command, input=given, capture_output=True, timeout=_MOST_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        return f"it takes over {_MOST_SECONDS} seconds to compile, so simplify it"
    if run.returncode:
        return "its rules refer to one another too deeply, so simplify it"
    if not run.stdout:
        return f"its trial failed: {run.stderr.decode(errors='replace')[-300:]}"
    fault = _QUOTED_LINES.sub("", json.loads(run.stdout))
    if fault.startswith("NoExtension"):
        return "no text fits it"
    lines = fault.splitlines() or [""]  # an error in a pattern has its cause in the last
    return " ".join(dict.fromkeys([lines[0][:200], lines[-1][:200].removeprefix("error: ")]))
