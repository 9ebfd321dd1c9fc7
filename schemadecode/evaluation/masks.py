"""Scores the masks, with no model, on MaskBench or the official JSON Schema Test Suite."""

from __future__ import annotations

import json
import os
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from ..errors import InputError, SchemaDecodeError, SchemaWarning
from ..grammar.compiled import Grammar, compile_text
from ..models.transformers.loading import load_tokenizer
from ..schema.load.schema_text import SchemaText
from ..schema.load.versions import URIS
from ..schema.loading import load
from ..settings.checks import Count, check
from ..settings.defaults import DEFAULT_MODEL
from ..settings.model import grammar_options
from ..settings.parts import GrammarOptions, Limits
from ..storage import digest
from ..text.vocabulary import vocabulary_of
from .report.reports import PathLike, Report, Row, check_report, make_report, resumable, share

_SUITE_DRAFTS = {"draft4": 4, "draft6": 6, "draft7": 7, "draft2019-09": 2019, "draft2020-12": 2020}


@dataclass(frozen=True)
class MaskCase:
    name: str
    split: str
    schema: Any
    instances: list[tuple[Any, bool]]  # each with whether it is valid
    refs: Mapping[str, SchemaText] | None = None
    unreadable: str | None = None


def mask_cases(path: Path, every: int = 1) -> Iterator[MaskCase]:
    """From a checkout of either collection, or MaskBench's data folder. `every` thins it out."""
    if _is_suite(path):
        return islice(_suite_cases(path), None, None, every)
    folder = next((each for each in (path / "maskbench" / "data", path / "data") if each.is_dir()), path)
    files = sorted(folder.glob("*.json"))
    if not files:
        raise InputError(f"{path} holds neither MaskBench's JSON files nor the JSON Schema Test Suite")
    return map(_maskbench_case, files[::every])


def _is_suite(path: Path) -> bool:
    return any((path / "tests" / "draft2020-12").glob("*.json"))


def _maskbench_case(file: Path) -> MaskCase:
    split = file.stem.split("---")[0] if "---" in file.stem else file.stem.split("_")[0]
    try:
        case = json.loads(file.read_bytes())
        return MaskCase(file.stem, split, case["schema"], _instances(case))
    except (OSError, ValueError, KeyError, TypeError) as error:
        return MaskCase(file.stem, split, None, [], unreadable=f"{file} is not a MaskBench case: {error!r}")


def _instances(case: dict[str, Any]) -> list[tuple[Any, bool]]:
    return [(test["data"], test["valid"]) for test in case.get("tests", [])]


def _suite_cases(root: Path) -> Iterator[MaskCase]:
    # The suite names its remote schemas by this address. They are passed in; nothing is fetched.
    remotes = {
        f"http://localhost:1234/{file.relative_to(root / 'remotes').as_posix()}": load(file, Limits())
        for file in sorted((root / "remotes").rglob("*.json"))
    }
    for split, draft in _SUITE_DRAFTS.items():
        for file in sorted((root / "tests" / split).glob("*.json")):
            for index, group in enumerate(json.loads(file.read_bytes())):
                schema = group["schema"]
                schema = {"$schema": URIS[draft], **schema} if isinstance(schema, dict) else schema
                yield MaskCase(f"{split}/{file.stem}/{index}", split, schema, _instances(group), remotes)


def tokens_of(instance: Any, tokenizer: Any) -> list[int]:
    text = json.dumps(instance, ensure_ascii=False)
    return tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True, verbose=False)


def accepts(grammar: Grammar, tokens: Iterable[int]) -> bool:
    matcher = grammar.matcher()
    return all(map(matcher.advance, tokens)) and matcher.complete


def score_case(case: MaskCase, tokenizer: Any, key_order: Any) -> dict[str, Any]:
    """A schema passes when it compiles, every valid instance is accepted, and no invalid one is."""
    row: dict[str, Any] = {"name": case.name, "split": case.split, "guarded": False}
    if case.unreadable:
        return row | {"outcome": "unreadable", "detail": case.unreadable}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SchemaWarning)
            options = GrammarOptions(key_order, refs=case.refs, may_be_idle=True)
            grammar = Grammar(compile_text(load(case.schema, Limits()), vocabulary_of(tokenizer), options))
        row["guarded"] = bool(grammar.guarded)
        wrong = [
            (valid, data)
            for data, valid in case.instances
            if accepts(grammar, tokens_of(data, tokenizer)) != valid
        ]
    except SchemaDecodeError as error:
        return row | {"outcome": "refused", "detail": str(error)}
    if not wrong:
        return row | {"outcome": "pass"}
    valid, data = min(wrong, key=lambda pair: pair[0])
    return row | {"outcome": "too strict" if valid else "accepts invalid", "detail": json.dumps(data)[:2000]}


def evaluate_masks(
    path: PathLike,
    tokenizer: Any = DEFAULT_MODEL,
    *,
    key_order: str | None = None,
    every: int = 1,
    report: PathLike | None = None,
    progress: bool = True,
) -> Report:
    """`key_order` is "any" for the test suite and "schema" for MaskBench, unless you set it."""
    check_report(report)
    check("every", every, Count)
    key_order = grammar_options(
        {"key_order": key_order or ("any" if _is_suite(Path(path)) else "schema")}
    ).key_order
    cases = list(mask_cases(Path(path), every))
    if isinstance(tokenizer, str | os.PathLike):
        tokenizer = load_tokenizer(os.fspath(tokenizer))
    vocabulary_of(tokenizer)  # raises now, or every schema would count as refused
    settings = {"tokenizer": tokenizer.name_or_path, "key_order": key_order}
    settings["cases"] = digest([digest([case.name, case.schema, case.instances]) for case in cases])

    def run(names: set[str]) -> Iterator[Row]:
        return (score_case(case, tokenizer, key_order) for case in cases if case.name in names)

    rows = resumable(report, settings, [case.name for case in cases], run, progress)
    if all(row["outcome"] == "unreadable" for row in rows):
        raise InputError(f"{path} holds no usable case: {rows[0]['detail']}")
    return make_report(report, "masks", settings, _summary(rows), rows)


def _summary(rows: list[Row]) -> list[Row]:
    splits: dict[str, Counter[str]] = {}
    for row in rows:
        for split in ("all", row["split"]):
            splits.setdefault(split, Counter()).update(
                {"all": 1, row["outcome"]: 1, "guarded": row["guarded"]}
            )
    return [
        {"split": split, "schemas": counts["all"], "pass": share(counts["pass"], counts["all"])}
        | {
            name: counts[name]
            for name in ("refused", "too strict", "accepts invalid", "unreadable", "guarded")
        }
        for split, counts in splits.items()
    ]
