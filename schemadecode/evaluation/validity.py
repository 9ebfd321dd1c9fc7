"""How often a model's output fits its schema, for each way of masking and penalising."""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..decoding.decoders.text_decoder import TextDecoder
from ..engine import model_identity, runtime_of
from ..errors import GenerationError, SchemaDecodeError, SchemaError, SchemaWarning, SettingsError
from ..models.prompts import Messages, as_messages, encode
from ..requests.request import Request
from ..sampling.row import Pick
from ..scheduling.runtime import Runtime
from ..scheduling.sequence import Sequence, refused
from ..schema.load.schema_text import SchemaText
from ..schema.prompt.outline import as_json
from ..settings.checks import Count, check, check_names
from ..settings.defaults import DEFAULT_MODEL, USUAL_BUDGET
from ..settings.model import Settings
from ..settings.penalty import Penalty, as_penalty
from ..storage import digest
from ..text.replies import json_in, repetition_rate
from .metrics.judge import Judge
from .report.reports import PathLike, Report, Row, check_report, make_report, mean_share, resumable, share
from .schemas import SchemaFile, schema_files
from .watching import Watched, run_groups


class Arm(NamedTuple):
    is_masked: bool
    penalty: dict[str, Any]  # what differs from ours
    settings: dict[str, Any]


_EVERY_TOKEN = {"exempt": "none", "count_prompt": True}
_STOCK = _EVERY_TOKEN | {"form": "ctrl"}
ARMS = {
    "free-stock": Arm(False, _STOCK, {}),
    "free-normalized": Arm(False, _EVERY_TOKEN, {}),
    "mask-stock": Arm(True, _STOCK, {"on_budget": "error", "loop_guard": False, "allowance": False}),
    "ours-no-exemption": Arm(True, {"exempt": "none"}, {}),
    "ours-no-closing": Arm(True, {}, {"on_budget": "error"}),
    "ours": Arm(True, {}, {}),
}
# Without it, even a model that writes good JSON tends to copy the schema.
_WORKED_SCHEMA = {
    "description": "A book in a library",
    "type": "object",
    "properties": {
        "title": {"type": "string"},
        "year": {"type": "integer"},
        "shelf": {"type": "object", "properties": {"floor": {"enum": ["ground", "first"]}}},
    },
    "required": ["title"],
}
_WORKED_ANSWER = {"title": "Moby-Dick", "year": 1851, "shelf": {"floor": "first"}}


class _UntilJsonEnds(TextDecoder):
    """What a model says after its first whole document cannot change the verdict."""

    def offer(self, pick: Pick) -> bool:
        super().offer(pick)
        if b"}" in self.vocabulary.pieces[pick.token] and b"{" in self.text:
            self.is_done |= _ANY.fault(json_in(self.text.decode(errors="replace"))) is None
        return True


_ANY = Judge({})


def evaluate_validity(
    path: PathLike,
    model: Any = DEFAULT_MODEL,
    *,
    penalties: Collection[Penalty | float] = (1.0, 1.1, 1.3),
    arms: Collection[str] = tuple(ARMS),
    max_tokens: int = USUAL_BUDGET,
    extra_keys: bool | None = None,
    one_shot: bool = False,
    preset: str | None = None,
    limit: int | None = None,
    seed: int = 0,
    batch_size: int = 24,
    device: Any = None,
    dtype: Any = None,
    report: PathLike | None = None,
    progress: bool = True,
) -> Report:
    """One greedy document per schema, arm and penalty. `seed` picks the sample of `limit` schemas.

    With `one_shot`, every arm gets the same prompt: one worked example, and then the schema as JSON.
    """
    check_report(report)
    check_names("arm", arms, list(ARMS))
    check("batch_size", batch_size, Count)
    shared = {"max_tokens": max_tokens, "extra_keys": extra_keys}
    runs = {
        (arm, label): Settings.of(
            shared | {"penalty": replace(penalty, **ARMS[arm].penalty)} | ARMS[arm].settings
        )
        for arm in arms
        for penalty in map(as_penalty, penalties)
        for label in [_label(penalty)]
    }
    if not runs:
        raise SettingsError("give at least one arm and one penalty")
    files = schema_files(Path(path), preset, limit, seed)
    runtime = runtime_of(model, device, dtype)
    settings = {
        "model": runtime.model.name,
        "weights": model_identity(runtime),
        "schemas": digest([(file.name, file.schema and file.schema.text) for file in files]),
        "preset": preset,
        "arms": list(arms),
        "penalties": list(dict.fromkeys(label for _, label in runs)),
        "max_tokens": max_tokens,
    } | ({} if extra_keys is None else {"extra_keys": extra_keys})
    settings |= {"one_shot": True} if one_shot else {}

    def run(names: set[str]) -> Iterator[Row]:
        start = partial(_sequences, runtime, runs, one_shot)
        return _cases(runtime, [file for file in files if file.name in names], runs, start, batch_size)

    cases = resumable(report, settings, [file.name for file in files], run, progress)
    return make_report(report, "validity", settings, _summary(cases), cases)


def _label(penalty: Penalty) -> str:
    changed = {name: value for name, value in vars(penalty).items() if value != getattr(Penalty, name)}
    changed.pop("repetition", None)
    return " ".join([str(float(penalty.repetition)), *(f"{name}={value}" for name, value in changed.items())])


def _cases(
    runtime: Runtime,
    files: list[SchemaFile],
    runs: dict[Any, Settings],
    start: Callable[[SchemaText], list[Sequence]],
    batch_size: int,
) -> Iterator[Row]:
    def case(file: SchemaFile, outcomes: list[Row]) -> Row:
        return {"name": file.name, "split": file.split, "unreadable": file.fault, "runs": outcomes}

    yield from (case(file, []) for file in files if not file.schema)
    watched = Watched(runtime)
    groups = (((file, file.schema), start(file.schema)) for file in files if file.schema)
    for (file, schema), sequences in run_groups(watched.runtime, groups, batch_size):
        judge = Judge(json.loads(schema.text))
        outcomes = [
            {"arm": arm, "penalty": label} | _outcome(sequence, judge, watched.seconds.pop(sequence.id, 0.0))
            for (arm, label), sequence in zip(runs, sequences, strict=True)
        ]
        yield case(file, outcomes)


def _sequences(
    runtime: Runtime, runs: dict[Any, Settings], one_shot: bool, schema: SchemaText
) -> list[Sequence]:
    sequences: list[Sequence] = []
    refusal = None  # kept, since a schema may be slow to refuse
    messages = _one_shot_prompt(schema) if one_shot else None
    for (arm, _), settings in runs.items():
        try:
            if not ARMS[arm].is_masked:
                prompt = encode(runtime.model, messages, as_json(schema.shown), settings)
                sequences.append(runtime.text_sequence(prompt, settings, _UntilJsonEnds))
            elif refusal:
                sequences.append(refused(refusal))
            else:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", SchemaWarning)
                    # A schema is no document to copy from.
                    request = Request(schema, settings.but(source=""))
                    sequences.append(runtime.sequence(runtime.prepare(request), messages))
        except SchemaDecodeError as error:
            refusal = error if isinstance(error, SchemaError) else refusal
            sequences.append(refused(error))
    return sequences


def _one_shot_prompt(schema: SchemaText) -> Messages:
    def question(shown: str) -> str:
        return f"Write one realistic JSON value that fits this schema:\n{shown}"

    worked = question(SchemaText(json.dumps(_WORKED_SCHEMA)).shown), json.dumps(_WORKED_ANSWER)
    return as_messages(question(schema.shown), None, examples=[worked])


def _outcome(sequence: Sequence, judge: Judge, seconds: float) -> Row:
    decoder, error = sequence.decoder, sequence.error
    if error and not isinstance(error, SchemaDecodeError):
        raise error
    text, masked = sequence.written, None
    if not error and decoder.snapshot().is_document:
        try:
            masked = sequence.result()
            text = masked.text
        except GenerationError as failure:
            error, text = failure, failure.text
    fault = str(error) if error else judge.fault(text if masked else json_in(text))
    if fault:
        outcome = "refused" if isinstance(error, SchemaError) else "invalid"
    else:
        outcome = "closed" if masked and masked.closed else "complete"
    return {
        "outcome": outcome,
        "detail": fault,
        "text": text,
        "tokens": len(decoder.stream),
        "seconds": seconds,
        "repetition": repetition_rate(decoder.stream),
        "loop_broken": bool(masked and masked.loops),
    }


def _summary(cases: list[Row]) -> list[Row]:
    cells: dict[tuple[str, str, str], list[Row]] = {}
    for case in cases:
        for split in dict.fromkeys(["all", case["split"]]):
            for run in case["runs"]:
                cells.setdefault((split, run["arm"], run["penalty"]), []).append(run)
    return [
        dict(zip(("split", "arm", "penalty"), key, strict=True)) | _rates(runs) for key, runs in cells.items()
    ]


def _rates(runs: list[Row]) -> Row:
    def rate(*outcomes: str) -> Any:
        return share(sum(run["outcome"] in outcomes for run in runs), len(runs))

    seconds = sum(run["seconds"] for run in runs)
    return {
        "schemas": len(runs),
        "compiled": rate("complete", "closed", "invalid"),
        "valid": rate("complete", "closed"),
        "valid_unforced": rate("complete"),
        "forced": rate("closed"),
        "repetition": mean_share([run["repetition"] for run in runs if run["tokens"]]),
        "tokens_per_second": sum(run["tokens"] for run in runs) / seconds if seconds else None,
    }
