"""Reads a regression suite from YAML or TOML."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ...batch.readers.documents import Reading
from ...batch.readers.entries import Document
from ...batch.task import Task, make_task
from ...calibration.folder import read_fitted
from ...errors import InputError, SchemaDecodeError
from ...requests.identity import examples_identity, schema_identity, settings_identity
from ...requests.request import Request
from ...schema.compiled import compile_cached
from ...schema.graph.ordering import undeclared
from ...schema.load.files import read_file
from ...settings.checks import Count, between, check, check_names
from ...settings.defaults import DEFAULT_MODEL, JOB_DEFAULTS
from ...settings.parts import Limits
from ...storage import digest

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

SUITE_DEFAULTS = JOB_DEFAULTS | {"model": DEFAULT_MODEL}
# A threshold is the least score, or the greatest share of rows that have a flag.
FLOORS, CEILINGS = ("precision", "recall", "f1"), ("overruled", "closed", "loops")


class Case(NamedTuple):
    name: str
    task: Task
    prompt: Any
    expected: list[Any]  # the value, or nothing
    identity: dict[str, Any]
    overruled: list[str] | None  # the flags that it expects, if it says
    documents: list[Document]  # of a labelled file, which stands in place of the prompt
    thresholds: dict[str, float]


class Suite(NamedTuple):
    model: str
    cases: list[Case]


def read_suite(path: Path, defaults: Mapping[str, Any] = SUITE_DEFAULTS) -> Suite:
    place = ""
    try:
        document = _mapping("suite", _parse(path), ["model", "schema", "settings", "cases"])
        if not isinstance(document.get("cases"), list) or not document["cases"]:
            raise InputError("it needs a list of cases, and not an empty one")
        cases: dict[str, Case] = {}
        for number, entry in enumerate(document["cases"], 1):
            place = f", case {number}"
            case = _case(_mapping("case", entry, _case_keys(entry)), document, path, defaults)
            if cases.setdefault(case.name, case) is not case:
                raise InputError(f"the name {case.name!r} is used twice")
    except SchemaDecodeError as error:
        raise InputError(f"{path}{place}: {error.args[0] if not place else error}") from error
    return Suite(_beside(path, str(document.get("model", defaults["model"]))), list(cases.values()))


def _parse(path: Path) -> Any:
    if path.suffix.lower() != ".toml":
        return read_file(path, Limits())
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"it cannot be read as TOML in UTF-8: {error}") from error


def _mapping(kind: str, value: Any, keys: list[str]) -> dict[str, Any]:
    if not isinstance(value, dict) or not isinstance(value.get("settings", {}), dict):
        raise InputError(f"a {kind}, and its settings, must be mappings; it has the keys {', '.join(keys)}")
    check_names(f"key of a {kind}", value, keys)
    return value


def _beside(suite: Path, name: Any) -> Any:
    is_path = (
        isinstance(name, str) and re.fullmatch(r"[^{\n]{1,250}", name) and (suite.parent / name).exists()
    )
    return str(suite.parent / name) if is_path else name


def _case(entry: dict[str, Any], suite: dict[str, Any], path: Path, defaults: Mapping[str, Any]) -> Case:
    schema = _beside(path, entry.get("schema", suite.get("schema")))
    fitted = read_fitted(_beside(path, suite.get("model")))
    if (schema is None and not fitted) or not entry.get("name"):
        raise InputError("a case needs a name and a schema")
    # Always seeded: a check that fails by chance is soon ignored.
    keywords = {"seed": 0} | suite.get("settings", {}) | entry.get("settings", {})
    examples = keywords.pop("examples", None)
    examples = path.parent / examples if isinstance(examples, str) else examples
    defaults = {**defaults, "grounded": False} if "file" not in entry else defaults  # only a file is a job
    task = make_task(schema, keywords, examples, Reading(), None, fitted, defaults)
    request, documents = task.request, _documents(entry, path)
    if task.chunking.is_on and not documents:
        raise InputError("on_long and chunk_tokens are for a case with a `file`")
    expected = [entry["expected"]] if "expected" in entry else []
    _check_keys([("expected", each) for each in expected], request)
    _check_keys([(f"{entry.get('file')}, line {each.line}", each.expected) for each in documents], request)
    overruled = entry.get("overruled")
    if overruled is not None and not (
        isinstance(overruled, list) and all(isinstance(at, str) for at in overruled)
    ):
        raise InputError(f"overruled must be a list of JSON pointers, not {overruled!r:.80}")
    identity = {"schema": schema_identity(request), "settings": settings_identity(request, defaults)}
    identity |= {"prompt": digest(entry.get("prompt")), "expected": digest(expected)}
    added = {"instruction": request.settings.instruction, "examples": examples_identity(request)}
    added["rows"] = digest([(each.text, each.expected) for each in documents]) if documents else None
    identity |= {name: each for name, each in added.items() if each} | task.chunking.identity
    rest = overruled, documents, _thresholds(entry)
    return Case(str(entry["name"]), task, entry.get("prompt"), expected, identity, *rest)


def _case_keys(entry: Any) -> list[str]:
    has_file = isinstance(entry, dict) and "file" in entry
    own = ["limit", "thresholds"] if has_file else ["prompt", "expected", "overruled"]
    return ["name", "schema", *own, "file", "settings"]


def _documents(entry: dict[str, Any], suite: Path) -> list[Document]:
    limit = check("limit", entry.get("limit"), Count | None)
    return Reading().labelled(suite.parent / str(entry["file"]))[:limit] if "file" in entry else []


def _thresholds(entry: dict[str, Any]) -> dict[str, float]:
    thresholds = entry.get("thresholds", {})
    if not isinstance(thresholds, dict):
        raise InputError(f"thresholds must map names such as f1 to fractions, not {thresholds!r:.80}")
    check_names("threshold", thresholds, [*FLOORS, *CEILINGS])
    for name, limit in thresholds.items():
        check(f"the threshold {name}", limit, between(0, 1))
    return thresholds


def _check_keys(records: list[tuple[str, Any]], request: Request) -> None:
    """A misspelt key that is expected to be null would always pass."""
    for place, record in records:
        root = compile_cached(request.schema, replace(request.options, extra_keys=False)).root
        for pointer in undeclared(record, [root]):
            raise InputError(f"{place} has {pointer}, but the schema has no such key")
