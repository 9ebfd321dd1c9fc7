"""The rows of each training step. A step depends only on the seed and its number, so a fit can resume."""

from __future__ import annotations

import json
import math
import random
import re
from functools import lru_cache

from ..errors import InputError, SchemaDecodeError
from ..scheduling.runtime import Prepared, Runtime
from ..schema.comparison import leaves
from ..schema.examples import as_written
from .exchanges import Exchanges, Labelled
from .labels import Label
from .passes import Weighted
from .targets import Target, target_for

_DROPPED = 0.15  # of the words of a text that only has a class
_WORD = re.compile(r"(?<!\S)[^\W\d_]+ ")
_FIRST_STEPS, _FORCED_LATER = 10, 0.1  # forced tokens are soon learnt, so later only a share of them counts
_SEEN = {False: 80, True: 200}  # rows in all, over the root of their number, by whether they are classes
_LEAST_STEPS, _LEAST_EPOCHS = 100, 2


class Course:
    def __init__(self, labels: list[Label], runtime: Runtime, prepared: Prepared, seed: int) -> None:
        self._runtime, self._prepared, self._seed = runtime, prepared, seed
        rows = [Labelled(each.document.source, each.value) for each in labels]
        self._exchanges = Exchanges(rows, prepared.request.settings.locale)
        # Where values stand in the text, exchanges make each row a new one. A class takes more passes.
        can_vary = prepared.compiled.has_quotes or prepared.compiled.reads
        self._is_classes = not can_vary or not any(map(self._exchanges.can_vary, range(len(rows))))
        self._labels = labels + _named(labels) if self._is_classes else labels
        self.plain = [self._checked(label) for label in self._labels]
        self.batch = 8 if self._is_classes or len(labels) > 1000 else 4
        wanted = max(_SEEN[self._is_classes] * math.sqrt(len(labels)), _LEAST_EPOCHS * len(labels))
        self.steps = max(round(wanted / self.batch), _LEAST_STEPS)

    def step(self, number: int) -> list[Weighted]:
        draws, count = random.Random(f"{self._seed} {number}"), len(self._labels)
        places = range(number * self.batch, (number + 1) * self.batch)
        targets = [self._varied(_order(self._seed, at // count, count)[at % count], draws) for at in places]
        share = 1.0 if number < _FIRST_STEPS else _FORCED_LATER
        return [
            Weighted(each, [float(is_open or draws.random() < share) for is_open in each.is_open])
            for each in targets
        ]

    def _checked(self, label: Label) -> Target:
        try:
            return self._target(label, Labelled(label.document.source, label.value))
        except SchemaDecodeError as error:
            raise InputError(f"{label.place}: {error}") from error

    def _varied(self, index: int, draws: random.Random) -> Target:
        row = self._exchanges.varied(index, draws) if not self._is_classes else self._thinned(index, draws)
        try:
            return self._target(self._labels[index], row)
        except SchemaDecodeError:  # the new value breaks a bound, or makes the text too long
            return self.plain[index]

    def _thinned(self, index: int, draws: random.Random) -> Labelled:
        """Without some words that the label does not hold."""
        label = self._labels[index]
        held = json.dumps(label.value, ensure_ascii=False)

        def thinned(word: re.Match[str]) -> str:
            return "" if draws.random() < _DROPPED and word[0].strip() not in held else word[0]

        return Labelled(_WORD.sub(thinned, label.document.source), label.value)

    def _target(self, label: Label, row: Labelled) -> Target:
        prepared = self._prepared
        prompt = self._runtime.prompt_tokens(prepared, label.document.around(row.text))
        answer = as_written(row.value, prepared.compiled.schema, prepared.request.options.indent)
        try:
            target = target_for(prompt, answer, prepared.compiled.bound(row.text), prepared.form.abridges)
        except SchemaDecodeError:  # a label that is no quote still teaches the rest of its record
            target = target_for(prompt, answer, prepared.compiled, prepared.form.abridges)
        self._runtime.limit_after(target.prompt + target.answer)
        return target


def _named(labels: list[Label]) -> list[Label]:
    """A row for each class that several rows have, whose text is the class's own name."""
    classes = {json.dumps(each.value): each for each in labels}
    if len(classes) > len(labels) / 2:
        return []
    names = {
        key: " ".join(value for _, value in leaves(each.value) if value.startswith('"'))
        for key, each in classes.items()
    }
    return [
        label._replace(
            document=label.document._replace(
                text=label.document.around(re.sub(r'[_"]+', " ", names[key]).strip())
            )
        )
        for key, label in classes.items()
        if names[key]
    ]


@lru_cache(2)
def _order(seed: int, epoch: int, count: int) -> list[int]:
    return random.Random(f"{seed} epoch {epoch}").sample(range(count), count)
