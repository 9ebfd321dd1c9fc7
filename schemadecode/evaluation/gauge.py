"""The probes of Hollows 2026 (arXiv 2607.09791): how much a penalty depends on the logits' zero point."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial
from typing import Annotated, Any

import torch
from pydantic import Field

from ..decoding.decoders.text_decoder import TextDecoder
from ..engine import model_identity, runtime_of
from ..errors import InputError
from ..integrations.apply import apply_penalty
from ..models.prompts import Encoded
from ..sampling.row import Pick
from ..scheduling.runtime import Runtime
from ..scheduling.sequence import Sequence
from ..settings.checks import Count, Positive, between, check
from ..settings.defaults import DEFAULT_MODEL
from ..settings.model import Settings
from ..settings.penalty import Penalty
from ..storage import digest
from .report.reports import PathLike, Report, Row, check_report, make_report, mean_share, resumable, share
from .watching import Watched, run_groups

_PROSE = (
    "The harbour was dredged twice in the following decade, and by the end of it",
    "Most of the surviving manuscripts were copied in one scriptorium, where",
    "The line opened to goods traffic in the spring, but passengers had to wait until",
    "Although the species is common along the coast, little is known of",
)
_JSON = (
    '[{"name": "Kettle", "price": 24, "tags": ["steel", "kitchen"]}, {"name": "Lamp", "price":',
    '{"cities": [{"city": "Oslo", "country": "Norway"}, {"city": "Lima", "country": "Peru"},',
    '{\n  "id": 1,\n  "title": "Rivers",\n  "chapters": [\n    {\n      "title": "Springs",\n      "pages":',
    '{"log": [{"level": "info", "text": "started"}, {"level": "error", "text": "disk full"},',
)
_STRUCTURE = re.compile(rb'\s*[\[\]{}",:][\[\]{}",:\s]*')


class _PastTheEnd(TextDecoder):
    """As in the paper, each run has the same length, so that an early end hides no change."""

    def offer(self, pick: Pick) -> bool:
        self._take(pick.token)
        self.text, self.is_done = self.text + self.vocabulary.pieces[pick.token], self.is_cut
        return True


def evaluate_gauge(
    model: Any = DEFAULT_MODEL,
    prefixes: Collection[str] = _PROSE,
    *,
    penalty: float = 1.3,
    shift: float = 5.0,
    prefix_tokens: int = 32,
    max_tokens: int = 200,
    batch_size: int = 48,
    device: Any = None,
    dtype: Any = None,
    report: PathLike | None = None,
    progress: bool = True,
) -> Report:
    """Continues each prefix greedily with `shift` added to all logits, and with it taken away."""
    check_report(report)
    check("penalty", penalty, between(1, 1e6))
    check("shift", shift, Annotated[Positive, Field(le=1e3)])
    check("prefix_tokens", prefix_tokens, Count)
    check("batch_size", batch_size, Count)
    if (
        isinstance(prefixes, str)
        or not prefixes
        or not all(isinstance(each, str) and each for each in prefixes)
    ):
        raise InputError("prefixes must be a list of texts, and not an empty one")
    counting: dict[str, Any] = {"exempt": "none", "count_prompt": True}
    penalties = {
        "stock": Penalty(penalty, form="ctrl", **counting),
        "normalized": Penalty(penalty, **counting),
        "presence": Penalty(presence=penalty, **counting),
        "stock at 1.0": Penalty(form="ctrl", **counting),
    }
    arms = {
        name: Settings.of({"penalty": each, "max_tokens": max_tokens}) for name, each in penalties.items()
    }
    runtime = runtime_of(model, device, dtype)
    encode = runtime.model.chat.encode_raw
    prompts = {f"prefix {n}": encode(text)[:prefix_tokens] for n, text in enumerate(prefixes, 1)}
    prompts |= {f"json {n}": encode(text) for n, text in enumerate(_JSON, 1)}
    settings: Row = {"model": runtime.model.name, "weights": model_identity(runtime)}
    settings |= {"prompts": digest(prompts), "penalty": penalty, "shift": shift, "max_tokens": max_tokens}

    def run(names: set[str]) -> Iterator[Row]:
        todo = {name: tokens for name, tokens in prompts.items() if name in names}
        return _cases(runtime, todo, arms, shift, batch_size)

    cases = resumable(report, settings, list(prompts), run, progress)
    return make_report(report, "gauge", settings, _summary(cases), cases)


def _cases(
    runtime: Runtime,
    prompts: dict[str, list[int]],
    arms: dict[str, Settings],
    shift: float,
    batch_size: int,
) -> Iterator[Row]:
    watched = Watched(runtime)

    def groups() -> Iterator[tuple[tuple[str, Counter[str]], list[Sequence]]]:
        for name, tokens in prompts.items():
            prompt, counts = Encoded(tokens, tokens), Counter[str]()
            group = [runtime.text_sequence(prompt, arms["stock at 1.0"], _PastTheEnd)]
            watched.watchers[group[0].id] = partial(
                _observe, group[0], runtime.vocabulary.pieces, arms["stock"].penalty, counts
            )
            for settings in arms.values() if name.startswith("prefix") else ():
                for amount in (shift, -shift):
                    group.append(runtime.text_sequence(prompt, settings, _PastTheEnd))
                    watched.watchers[group[-1].id] = partial(torch.Tensor.add_, other=amount)
            yield (name, counts), group

    for (name, counts), group in run_groups(watched.runtime, groups(), batch_size):
        results = [sequence.result() for sequence in group]
        shifted: dict[str, Row] = {}
        for arm, up, down in zip(arms, results[1::2], results[2::2], strict=False):
            changed = sum(one != other for one, other in zip(up.tokens, down.tokens, strict=True))
            shifted[arm] = {"tokens": len(up.tokens), "changed": changed}
            if changed:
                shifted[arm]["texts"] = [up.text, down.text]
        yield {"name": name, "shifted": shifted, "counts": dict(counts)}


def _observe(
    sequence: Sequence, pieces: list[bytes], stock: Penalty, counts: Counter[str], logits: torch.Tensor
) -> None:
    """On an unpenalised run: what the stock penalty would have done at this step."""
    seen = sorted({*sequence.prompt, *sequence.decoder.stream})
    counts.update(seen=len(seen), positive=int((logits[seen] > 0).sum()))
    top, best = float(logits.max()), int(logits.argmax())
    if best in seen and _STRUCTURE.fullmatch(pieces[best]):
        scores = apply_penalty(logits, seen, stock)
        unseen = logits.index_fill(0, torch.tensor(seen, device=logits.device), -torch.inf)
        margin = top * (1 - 1 / stock.repetition) if top > 0 else -top * (stock.repetition - 1)
        flipped, predicted = int(scores.argmax()) != best, top - float(unseen.max()) < margin
        counts.update(
            structural=1, flipped=int(flipped), predicted=int(predicted), agreed=int(flipped == predicted)
        )


def _summary(cases: list[Row]) -> list[Row]:
    prose = [case for case in cases if case["shifted"]]
    rows = []
    for arm in prose[0]["shifted"]:
        runs = [case["shifted"][arm] for case in prose]
        rate = mean_share([run["changed"] / max(1, run["tokens"]) for run in runs])
        rows.append(
            {
                "measure": f"tokens changed by the shift: {arm}",
                "of": sum(run["tokens"] for run in runs),
                "rate": rate,
            }
        )
    in_prose, in_json = (
        sum((Counter(case["counts"]) for case in cases if bool(case["shifted"]) == is_prose), Counter[str]())
        for is_prose in (True, False)
    )
    for measure, counts, part, whole in (
        ("seen tokens with a positive logit", in_prose, "positive", "seen"),
        ("structural tokens that the stock penalty flips", in_json, "flipped", "structural"),
        ("structural tokens that the rule says it flips", in_json, "predicted", "structural"),
        ("steps at which the rule is right", in_json, "agreed", "structural"),
    ):
        rows.append({"measure": measure, "of": counts[whole], "rate": share(counts[part], counts[whole])})
    return rows
