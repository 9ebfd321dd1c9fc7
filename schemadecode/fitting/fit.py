"""`fit`: from labelled rows to a folder that is a trained extractor, with a known error rate."""

from __future__ import annotations

import json
import logging
import math
import os
import posixpath
import sys
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from typing_extensions import Unpack

from ..batch.output.corrections import is_fair
from ..batch.readers.documents import Reading
from ..batch.task import PathLike
from ..calibration.folder import ADAPTER_FILES, Fitted, read_fitted
from ..engine import model_identity
from ..errors import InputError, SettingsError
from ..evaluation.report.tables import Report
from ..models.files import pin_of
from ..models.llama_cpp.loading import is_gguf
from ..requests.identity import schema_identity
from ..requests.request import Request, parse_request
from ..settings.checks import Natural, Positive, check, check_names
from ..settings.defaults import DEFAULT_MODEL
from ..settings.extras import require
from ..settings.keywords import FitKeywords
from ..settings.penalty import as_penalty
from ..storage import digest
from .labels import Label, by_text, read_labels, split, unquoted_labels, without_contradictions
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
    revision: str | None = None,
    train: bool = True,
    abridge: bool = True,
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
    base, revision = _base_of(model, revision)
    _check(base, train, max_minutes, seed, keywords)
    check("abridge", abridge, bool)
    if earlier := read_fitted(model):
        kept = {name: each for name, each in earlier.settings.items() if name in ("instruction", "locale")}
        keywords = {"refs": earlier.refs or None, **kept, **keywords}  # type: ignore[typeddict-item]
        schema, template = earlier.schema if schema is None else schema, template or earlier.template
    request = parse_request(schema, keywords)
    labels = read_labels(rows, Reading(text_field, None, template, format, encoding, sheet), request)
    labels = without_contradictions(labels, request)
    if len(by_text(labels)) < _LEAST_ROWS[train]:
        advice = f", or {_LEAST_ROWS[False]} with train=False" * train
        raise InputError(f"a fit needs at least {_LEAST_ROWS[train]} rows with different texts{advice}")
    parts = split(labels, train, seed)
    task = replace(_task(base, request, keywords, labels, template), pin=pin_of(base, revision))
    unquoted = unquoted_labels(labels, request_of(task))
    if unquoted:
        shown = "; ".join(f"{place} at {pointer or 'the root'}" for place, pointer in unquoted[:3])
        _log.warning(
            "%d labels are not in their text, so the model cannot write them: %s", len(unquoted), shown
        )
    identity: list[Any] = [
        model_identity(base),
        task.pin,
        schema_identity(request),
        task.settings,
        seed,
        abridge,
        max_minutes,
    ]
    identity += [[(each.document.text, each.value) for each in labels]]
    with workspace(Path(output), digest(identity)) as place:
        work = Stages(replace(task, date=place.date), parts, place, device, dtype, progress)
        result = (
            work.trained(seed, 60 * _FOR_TRAINING * (max_minutes or math.inf), abridge)
            if train
            else work.prompted()
        )
        result.fitted.save(place.draft)
        sizes = {f"rows for the {name}": len(each) for name, each in parts._asdict().items()}
        settings = {"model": Path(base).name if os.path.exists(base) else base, "seed": seed, **sizes}
        notes = result.notes + [f"{len(unquoted)} labels are not in their text."] * bool(unquoted)
        if picked := sum(not is_fair(each.document.correction) for each in labels):
            notes += [
                f"{picked} rows were not reviewed in a random order, so the promise does not rest on them."
            ]
        report = write_report(place.draft / REPORT, result._replace(notes=notes), settings, unquoted)
    if progress:
        print(f"{printed(report)}\n\nThe report is in {Path(output, REPORT, 'report.html')}", file=sys.stderr)
    return report


def _base_of(model: Any, revision: str | None) -> tuple[str, str | None]:
    if not isinstance(model, str | os.PathLike):
        raise SettingsError("a fitted folder names its model, so give a hub name, a folder or a GGUF file")
    if earlier := read_fitted(model):
        model, revision = earlier.base, revision or (None if os.path.exists(earlier.base) else earlier.pin)
    if check("revision", revision, str | None) and os.path.exists(model):
        raise SettingsError(f"revision is for a model on the hub, and {os.fspath(model)} is on this machine")
    return os.path.abspath(model) if os.path.exists(model) else os.fspath(model), revision


def _check(base: str, train: bool, max_minutes: float | None, seed: int, keywords: Mapping[str, Any]) -> None:
    check_names("option of fit", keywords, list(FitKeywords.__annotations__))
    check("train", train, bool)
    check("seed", seed, Natural)
    if check("max_minutes", max_minutes, Positive | None) and not train:
        raise SettingsError("max_minutes bounds the training, so it cannot go with train=False")
    if train and is_gguf(base):
        raise SettingsError(
            "a GGUF file cannot be trained: use train=False, or the model that it was made from"
        )
    if train and os.path.exists(os.path.join(base, ADAPTER_FILES[0])):
        raise SettingsError(f"{base} is an adapter: merge it into its model first, or use train=False")
    require("fit", "fit", *(["peft", "matplotlib"] if train else ["matplotlib"]))  # it ends with a report


def _task(
    base: str, request: Request, keywords: Mapping[str, Any], labels: list[Label], template: str | None
) -> Fitted:
    """With the user's settings as a folder keeps them, and defaults that suit the labels."""
    settings = {name: each for name, each in keywords.items() if each is not None and name != "refs"}
    if "penalty" in settings:
        settings["penalty"] = asdict(as_penalty(settings["penalty"]))
    documents = request.check().documents
    moved = _without_folders(list(documents.texts))
    refs = {
        moved[uri]: json.loads(each.text) for uri, each in documents.texts.items() if uri != documents.uri
    }
    schema = replace(request.schema, adapter=None, uri=request.schema.uri and moved[documents.uri])
    if "grounded" not in settings:
        quoting = request.but(grounded=True)
        misfits = {place for place, _ in unquoted_labels(labels, quoting)}
        settings["grounded"] = 1 - len(misfits) / len(labels) >= _MOSTLY_QUOTED
    return Fitted(base, False, schema, refs, json.loads(json.dumps(settings)), template)


def _without_folders(uris: list[str]) -> dict[str, str]:
    """People share a fitted folder, so its schema's files keep only their places relative to one another."""
    files = [posixpath.dirname(urlsplit(uri).path) for uri in uris if uri.startswith("file:")]
    shared = f"file://{posixpath.commonpath(files or ['/']).rstrip('/')}/"
    return {
        uri: uri.replace(shared, "file:///schema/", 1) if files and uri.startswith("file:") else uri
        for uri in uris
    }
