"""One generation, token by token: each token's role, and what the mask and the penalty did to it."""

from __future__ import annotations

import json
import math
from functools import partial
from typing import Any

import torch
from typing_extensions import Unpack

from ..batch.asking import Asker
from ..batch.lists.copying import Copied, Copying
from ..batch.lists.finding.lines import lines_in
from ..batch.lists.questions import derived
from ..batch.lists.shapes import inlined, listings_in
from ..batch.readers.entries import Document
from ..decoding.protocol import Decoder
from ..decoding.result import Result
from ..decoding.roles import is_text, role
from ..decoding.search.search import Search
from ..engine import fitted_of, runtime_of
from ..grammar.matcher.position import Position
from ..integrations.follower import phase_of
from ..models.prompts import Prompt
from ..requests.identity import settings_identity
from ..requests.request import Request, parse_request
from ..sampling.reference import score
from ..sampling.step import pack_rows
from ..scheduling.runtime import Runtime
from ..settings.defaults import DEFAULT_MODEL
from ..settings.keywords import Keywords
from ..text.vocabulary import Vocabulary
from .report.reports import PathLike, Report, Row, check_report, make_report
from .watching import Watched

_CANDIDATES, _MOST_ROWS = 8, 10


def explain(
    schema: Any = None,
    prompt: Prompt = None,
    model: Any = DEFAULT_MODEL,
    *,
    device: Any = None,
    dtype: Any = None,
    report: PathLike | None = None,
    **keywords: Unpack[Keywords],
) -> Report:
    """`raw` is the model's probability, `before` that among the allowed tokens, `after` penalised."""
    check_report(report)
    request = parse_request(schema, keywords, fitted_of(model))
    request.check()
    watched = Watched(runtime_of(model, device, dtype))
    runtime = watched.runtime
    copied = _copied(runtime, request, prompt)
    mappings = [each for own in copied for each in own.mappings]
    if sum(each["rows"] for each in mappings) > _MOST_ROWS:  # a job's model would read only some
        request = derived(request.but(grounded=None), copied[0].listing.row_schema)
        prompt = copied[0].sample.text
    prepared = runtime.prepare(request.but(confidence=True))
    sequence = runtime.sequence(prepared, prompt)
    probabilities: dict[int, torch.Tensor] = {}  # by the hash of the stream
    watched.watchers[sequence.id] = partial(_record, sequence.decoder, probabilities)
    list(runtime.run([(None, sequence)], 1))
    result = sequence.result()

    describe = partial(_describe, runtime.vocabulary, request.settings.penalty.exempt == "structure")
    position, steps = prepared.compiled.start(), []
    tokens = phase_of(sequence.decoder).stream
    reasoning = len(sequence.decoder.stream) - len(tokens)
    for index, token in enumerate(tokens):
        found = probabilities.get(hash(tuple(sequence.decoder.stream[: reasoning + index])))
        candidates = [] if found is None else [describe(position, each, found) for each in _leading(found)]
        steps.append({"step": index, **describe(position, token, found), "candidates": candidates})
        position = position.feed(runtime.vocabulary.pieces[token]) or position
    stored = {"model": runtime.model.name, "prompt": prompt, **settings_identity(request)}
    summary = {
        "finish": result.finish,
        "tokens": len(steps),
        "loops": list(result.loops),
        "text": result.text,
    }
    values = _evidence(phase_of(sequence.decoder), result)
    return make_report(report, "explain", stored, [summary], steps, values=values, mappings=mappings)


def _copied(runtime: Runtime, request: Request, prompt: Prompt) -> list[Copied]:
    """The lists that a job would copy from this text."""
    listings = listings_in(inlined(request.flat))
    if not isinstance(prompt, str) or not listings or request.fitted:
        return []
    asker = Asker(runtime, Document(0, 1, None, prompt))
    copying = Copying(runtime, request.but(grounded=request.settings.grounded or None), listings)
    return asker.now(copying.copied(asker, lines_in(prompt))).lists


def _evidence(search: Decoder, result: Result) -> list[Row]:
    assert isinstance(search, Search) and result.confidence is not None
    scorer, rows = search.cursor.task.assessor.scorer, []
    for value in search.values()[1]:
        for each in (value, *value.rivals):
            evidence = each.evidence
            numbers = {
                "logprob": evidence.logprob,
                "masked": evidence.masked,
                "margin": evidence.margin,
                "gap": evidence.gap,
            }
            chance = (
                result.confidence[value.pointer]
                if each is value
                else scorer.chance(each.group, each.features)
            )
            rows.append(
                {
                    "pointer": each.pointer,
                    "value": json.dumps(each.value, ensure_ascii=False),
                    "written": each is value,
                    "chance": chance,
                    **{name: number if math.isfinite(number) else None for name, number in numbers.items()},
                    "span": each.span,
                    "signs": ", ".join(name for name, sign in each.features.items() if sign is True),
                }
            )
    return rows


def _record(decoder: Decoder, probabilities: dict[int, torch.Tensor], logits: torch.Tensor) -> None:
    raw = logits[None].cpu()
    before, after = score(raw, pack_rows([decoder]))
    # A search may come to one step twice, and the first time it has the schema's own mask.
    probabilities.setdefault(hash(tuple(decoder.stream)), torch.cat([raw, before, after]).softmax(1))


def _leading(probabilities: torch.Tensor) -> list[int]:
    best = probabilities[1:].amax(0).topk(min(_CANDIDATES, probabilities.shape[1]))
    return best.indices[best.values > 0].tolist()


def _describe(
    vocabulary: Vocabulary, spares: bool, position: Position, token: int, probabilities: torch.Tensor | None
) -> Row:
    """A token with no probabilities was forced, so the model was not asked."""
    piece = vocabulary.pieces[token]
    after = position.feed(piece)
    values = [None] * 3 if probabilities is None else probabilities[:, token].tolist()
    return {
        "token": piece.decode(errors="backslashreplace"),
        "role": "end" if not piece else role(position, after, token, vocabulary) if after else "refused",
        "forced": probabilities is None,
        "exempt": probabilities is None or (spares and not is_text(position, after, token, vocabulary)),
        **dict(zip(("raw", "before", "after"), values, strict=True)),
    }
