"""A fit's runs of the model: the baseline, training, and calibration."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Any, NamedTuple

from ..decoding.evidence.scorer import shipped
from ..engine import runtime_of
from ..fitted.folder import ADAPTER_FILES, Fitted
from ..request import Request, parse_request
from ..runtime import Runtime
from .course import Course
from .examples import chosen_examples
from .labels import Label, Parts
from .report import f1_of
from .scoring import Outcome, checked_values, fitted_scale, fitted_weights, outcomes_of, rescaled
from .workspace import Workspace

_USUAL_EXAMPLES, _CHOSEN_EXAMPLES = 4, 12
_MOST_RUN_AGAIN = 100  # training rows, in search of disputed labels
_FOR_A_TRAINED_MODEL = {"show_schema": False, "allowance": False}  # it knows its keys, and when to write null


class Fit(NamedTuple):
    fitted: Fitted
    before: list[Outcome]
    after: list[Outcome]
    others: list[Outcome]
    notes: list[str]


def request_of(task: Fitted) -> Request:
    return parse_request(None, {}, task)


@dataclass
class Stages:
    task: Fitted
    parts: Parts
    place: Workspace
    device: Any
    dtype: Any
    progress: bool

    def prompted(self, before: list[Outcome] | None = None) -> Fit:
        runtime = runtime_of(self.task.base, self.device, self.dtype)
        before = before or self._baseline(runtime)
        task = replace(self._with_examples(_CHOSEN_EXAMPLES), weights=_plain(shipped().weights))
        fitted, after = self._calibrated(task, runtime, with_rivals=True)
        count = len(task.settings["examples"])
        return Fit(
            fitted,
            before,
            after,
            [],
            [f"The model is as it was, with {count} worked examples and a calibration."],
        )

    def trained(self, seed: int, seconds: float) -> Fit:
        prior = json.loads(files(__package__).joinpath("trained_weights.json").read_text("utf-8"))
        task = replace(
            self.task, has_adapter=True, settings=_FOR_A_TRAINED_MODEL | self.task.settings, weights=prior
        )
        before, notes = self._train(task, seed, seconds)
        runtime = runtime_of(self.place.draft, self.device, self.dtype)
        fitted, after = self._calibrated(task, runtime, with_rivals=task.settings["allowance"] is not False)
        new, old = (round(100 * f1_of(each)) for each in (after, before))
        change = f"F1 is {new} with it, and {old} with worked examples instead."
        if f1_of(after) > f1_of(before):
            others = self._run(self.parts.training[:_MOST_RUN_AGAIN], runtime, fitted, "Checking labels")
            return Fit(fitted, before, after, others, [f"Training helped: {change}", *notes])
        del runtime
        for name in ADAPTER_FILES:
            (self.place.draft / name).unlink()
        kept = self.prompted(before)
        return kept._replace(
            notes=[f"Training did not help, so it is left out: {change}", *notes, *kept.notes]
        )

    def _train(self, task: Fitted, seed: int, seconds: float) -> tuple[list[Outcome], list[str]]:
        """Writes the adapter into the draft. It gives the baseline, for which the model is loaded anyway."""
        from .training import train  # it imports peft

        runtime = runtime_of(task.base, self.device, self.dtype)
        course = Course(self.parts.training, runtime, runtime.prepare(request_of(task)), seed)
        before = self._baseline(runtime)
        runtime.loop.close()  # which frees its cache
        steps = train(
            task.base,
            course,
            runtime.model.device,
            self.place,
            seed=seed,
            seconds=seconds,
            progress=self.progress,
        )
        return before, [f"max_minutes allowed {steps} of {course.steps} steps."] * (steps < course.steps)

    def _baseline(self, runtime: Runtime) -> list[Outcome]:
        held = self.parts.scorer + self.parts.promise
        return self._run(held, runtime, self._with_examples(_USUAL_EXAMPLES), "Baseline")

    def _with_examples(self, count: int) -> Fitted:
        examples = chosen_examples(self.parts.training, request_of(self.task), count)
        return replace(self.task, settings=self.task.settings | {"examples": examples})

    def _calibrated(self, task: Fitted, runtime: Runtime, with_rivals: bool) -> tuple[Fitted, list[Outcome]]:
        """The promise's rows run only once the scorer is fixed, since it may choose the values."""
        assert task.weights
        first = self._run(self.parts.scorer, runtime, task, "Fitting the scorer")
        weights = fitted_weights(first, task.weights, with_rivals)
        task = replace(task, weights=weights, precision=runtime.model.precision)
        second = self._run(self.parts.promise, runtime, task, "Calibrating")
        scale = fitted_scale(first + second, weights)
        first, second = ([rescaled(each, weights, scale) for each in run] for run in (first, second))
        return replace(task, scale=scale, checked=checked_values(second)), first + second

    def _run(self, labels: list[Label], runtime: Runtime, task: Fitted, name: str) -> list[Outcome]:
        return outcomes_of(labels, runtime, request_of(task), name if self.progress else None)


def _plain(weights: Any) -> dict[str, dict[str, float]]:
    return {group: dict(own) for group, own in weights.items()}
