"""`fit`: from labelled rows to a folder that is a trained extractor, with a known error rate."""

from __future__ import annotations

import json
import logging
import math
import os
import sys
from collections.abc import Mapping
from dataclasses import asdict, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from typing_extensions import Unpack

from ..batch.output.corrections import is_fair
from ..batch.readers.documents import Reading
from ..batch.task import PathLike
from ..checks import check_choice, check_count, check_names, check_number
from ..errors import InputError, SettingsError
from ..evaluation.report.tables import Report
from ..fitted.folder import ADAPTER_FILES, Fitted, read_fitted
from ..identity import model_identity, schema_identity
from ..keywords import FitKeywords
from ..models.llama_cpp.loading import is_gguf
from ..request import Request, parse_request
from ..settings import DEFAULT_MAX_TOKENS, DEFAULT_MODEL, as_penalty
from ..storage import digest
from .labels import Label, by_text, read_labels, split, unquoted_labels
from .report import printed, write_report
from .stages import Stages, request_of
from .workspace import REPORT, workspace

_log = logging.getLogger(__name__)

_LEAST_ROWS = {True: 10, False: 4}  # by whether it trains
_MOSTLY_QUOTED = 0.7  # of the rows, for `grounded` to be the default
_FOR_TRAINING = 0.8  # of `max_minutes`


def fit(
    rows: Any,
    *,
    schema: Any = None,
    output: PathLike,
    model: PathLike = DEFAULT_MODEL,
    train: bool = True,
    max_minutes: float | None = None,
    seed: int = 0,
    text_field: str = "text",
    template: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    device: Any = None,
    dtype: Any = None,
    progress: bool = True,
    **keywords: Unpack[FitKeywords],
) -> Report:
    """Teaches a model a task, and writes a folder that serves as `model` anywhere. It returns the report.

    `rows` is anything that `extract` reads, with an `expected` record in each row. `train=False` leaves the
    model as it is, and only chooses worked examples and calibrates. The same call again resumes a killed fit.

        fit("labelled.jsonl", schema=Bill, output="bill-reader")
        extract("new.jsonl", model="bill-reader", max_error=0.1)
    """
    base = _base_of(model)
    _check(base, train, max_minutes, seed, keywords)
    if earlier := read_fitted(model):
        kept = {name: each for name, each in earlier.settings.items() if name in ("instruction", "locale")}
        keywords = {"refs": earlier.refs or None, **kept, **keywords}  # type: ignore[typeddict-item]
        schema, template = earlier.schema if schema is None else schema, template or earlier.template
    request = parse_request(schema, keywords)
    labels = read_labels(rows, Reading(text_field, None, template, format, encoding, sheet), request)
    if len(by_text(labels)) < _LEAST_ROWS[train]:
        advice = f", or {_LEAST_ROWS[False]} with train=False" * train
        raise InputError(f"a fit needs at least {_LEAST_ROWS[train]} rows with different texts{advice}")
    parts = split(labels, train, seed)
    task = _task(base, request, keywords, labels, template)
    unquoted = unquoted_labels(labels, request_of(task))
    if unquoted:
        shown = "; ".join(f"{place} at {pointer or 'the root'}" for place, pointer in unquoted[:3])
        _log.warning(
            "%d labels are not in their text, so the model cannot write them: %s", len(unquoted), shown
        )
    identity = [model_identity(base), schema_identity(request), task.settings, seed, max_minutes]
    identity += [[(each.document.text, each.value) for each in labels]]
    with workspace(Path(output), digest(identity)) as place:
        work = Stages(task, parts, place, device, dtype, progress)
        result = (
            work.trained(seed, 60 * _FOR_TRAINING * (max_minutes or math.inf)) if train else work.prompted()
        )
        result.fitted.save(place.draft)
        sizes = {f"rows for the {name}": len(each) for name, each in parts._asdict().items()}
        settings = {"model": base, "seed": seed, **sizes}
        notes = result.notes + [f"{len(unquoted)} labels are not in their text."] * bool(unquoted)
        if picked := sum(not is_fair(each.document.correction) for each in labels):
            notes += [
                f"{picked} rows were not reviewed in a random order, so the promise does not rest on them."
            ]
        outcomes = result.before, result.after, result.others
        report = write_report(place.draft / REPORT, result.fitted, *outcomes, settings, notes, unquoted)
    if progress:
        print(f"{printed(report)}\n\nThe report is in {Path(output, REPORT, 'report.html')}", file=sys.stderr)
    return report


def _base_of(model: Any) -> str:
    if not isinstance(model, str | os.PathLike):
        raise SettingsError("a fitted folder names its model, so give a hub name, a folder or a GGUF file")
    if earlier := read_fitted(model):
        return earlier.base
    return os.path.abspath(model) if os.path.exists(model) else os.fspath(model)


def _check(base: str, train: bool, max_minutes: float | None, seed: int, keywords: Mapping[str, Any]) -> None:
    check_names("option of fit", keywords, list(FitKeywords.__annotations__))
    check_choice("train", train, True, False)
    check_count("seed", seed, 0)
    if max_minutes is not None:
        check_number("max_minutes", max_minutes, 0, math.inf, above=True)
        if not train:
            raise SettingsError("max_minutes bounds the training, so it cannot go with train=False")
    if train and is_gguf(base):
        raise SettingsError(
            "a GGUF file cannot be trained: use train=False, or the model that it was made from"
        )
    if train and os.path.exists(os.path.join(base, ADAPTER_FILES[0])):
        raise SettingsError(f"{base} is an adapter: merge it into its model first, or use train=False")
    if train and not find_spec("peft"):
        raise SettingsError("training needs the extra `fit` (peft is missing): pip install '.[fit]'")


def _task(
    base: str, request: Request, keywords: Mapping[str, Any], labels: list[Label], template: str | None
) -> Fitted:
    """With the user's settings as a folder keeps them, and defaults that suit the labels."""
    settings = {name: each for name, each in keywords.items() if each is not None and name != "refs"}
    if "penalty" in settings:
        settings["penalty"] = asdict(as_penalty(settings["penalty"]))
    documents = request.check().documents
    refs = {uri: json.loads(each.text) for uri, each in documents.texts.items() if uri != documents.uri}
    if "grounded" not in settings:
        quoting = replace(request, options=replace(request.options, grounded=True))
        misfits = {place for place, _ in unquoted_labels(labels, quoting)}
        settings["grounded"] = 1 - len(misfits) / len(labels) >= _MOSTLY_QUOTED
    longest = max(len(json.dumps(each.value, indent=request.options.indent)) for each in labels)
    settings.setdefault("max_tokens", max(DEFAULT_MAX_TOKENS, longest))
    return Fitted(
        base, False, replace(request.schema, adapter=None), refs, json.loads(json.dumps(settings)), template
    )
