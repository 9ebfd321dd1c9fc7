"""A fit's runs of the model: the baseline, training, and calibration."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Any

from ..calibration.folder import ADAPTER_FILES, Fitted
from ..decoding.evidence.scorer import shipped
from ..engine import runtime_of
from ..requests.request import Request, parse_request
from ..scheduling.runtime import Runtime
from .course import Course
from .examples import chosen_examples
from .labels import Label, Parts
from .report import Fit, f1_of
from .scoring import Outcome, checked_values, fitted_scale, fitted_weights, outcomes_of, rescaled
from .workspace import Workspace

_USUAL_EXAMPLES, _CHOSEN_EXAMPLES = 4, 12
_MOST_RUN_AGAIN = 100  # training rows, in search of disputed labels
_FOR_A_TRAINED_MODEL = {"show_schema": False, "allowance": False}  # it knows its keys, and when to write null


def request_of(task: Fitted) -> Request:
    return parse_request(None, task.settings, task)


@dataclass
class Stages:
    task: Fitted
    parts: Parts
    place: Workspace
    device: Any
    dtype: Any
    progress: bool

    def prompted(self, before: list[Outcome] | None = None) -> Fit:
        runtime = self._runtime(self.task.base, self._revision)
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

    def trained(self, seed: int, seconds: float, abridge: bool) -> Fit:
        prior = json.loads(files(__package__).joinpath("trained_weights.json").read_text("utf-8"))
        task = replace(
            self.task, has_adapter=True, settings=_FOR_A_TRAINED_MODEL | self.task.settings, weights=prior
        )
        task = replace(task, is_abridged=abridge)
        before, done, steps = self._train(task, seed, seconds)
        notes = [f"max_minutes allowed {done} of {steps} steps."] * (done < steps)
        runtime = self._runtime(self.place.draft)
        fitted, after = self._calibrated(task, runtime, with_rivals=task.settings["allowance"] is not False)
        # The promise's rows have no say in this, or they would be a test of what they had chosen.
        new, old = (f1_of(each[: len(self.parts.scorer)]) for each in (after, before))
        change = f"F1 is {100 * new:.0f} with it, and {100 * old:.0f} with worked examples instead."
        if new > old or (new == old and new > 0 and done == steps):
            others = self._run(self.parts.training[:_MOST_RUN_AGAIN], runtime, fitted, "Checking labels")
            return Fit(fitted, before, after, others, [f"Training helped: {change}", *notes])
        del runtime
        for name in ADAPTER_FILES:
            (self.place.draft / name).unlink()
        kept = self.prompted(before)
        cause = "Time ran out before training could help" if done < steps else "Training did not help"
        return kept._replace(notes=[f"{cause}, so it is left out: {change}", *notes, *kept.notes])

    @property
    def _revision(self) -> str | None:
        return None if os.path.exists(self.task.base) else self.task.pin

    def _runtime(self, model: Any, revision: str | None = None) -> Runtime:
        runtime = runtime_of(model, self.device, self.dtype, revision)
        runtime.model.chat.today = self.task.date
        return runtime

    def _train(self, task: Fitted, seed: int, seconds: float) -> tuple[list[Outcome], int, int]:
        """Writes the adapter into the draft. It gives the baseline, the steps taken and those planned."""
        from .training import Trainer  # it imports peft

        runtime = self._runtime(task.base, self._revision)
        course = Course(self.parts.training, runtime, runtime.prepare(request_of(task)), seed)
        trainer = Trainer(task.base, self._revision, course, runtime.model.device, seed)
        before = self._baseline(runtime)
        runtime.loop.close()  # which frees its cache
        return before, trainer.train(self.place, seconds, self.progress), course.steps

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
        scale = fitted_scale(first, weights)
        first, second = ([rescaled(each, weights, scale) for each in run] for run in (first, second))
        return replace(
            task, scale=scale, checked=checked_values(second), planning=checked_values(first)
        ), first + second

    def _run(self, labels: list[Label], runtime: Runtime, task: Fitted, name: str) -> list[Outcome]:
        return outcomes_of(labels, runtime, request_of(task), name if self.progress else None)


def _plain(weights: Any) -> dict[str, dict[str, float]]:
    return {group: dict(own) for group, own in weights.items()}
