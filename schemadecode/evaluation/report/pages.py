"""report.html: one file with no script and no outside link, in which all model text is escaped."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterator
from typing import NamedTuple

import jinja2

from . import plots
from .tables import Report, Row, cell, grid, step_rows

_MOST_LISTED = 200


class Section(NamedTuple):
    title: str
    note: str = ""
    plot: str | None = None
    rows: list[Row] | None = None
    outputs: list[tuple[str, str, str]] | None = None  # name, what is wrong, text


def _validity(report: Report) -> Iterator[Section]:
    summary, cases = report["summary"], report["cases"]
    note = (
        "One greedy document per schema, judged by jsonschema. A refused schema is a failure, "
        "and an ending that the budget forced is shown apart. Arms named free have no mask; stock is "
        "the usual penalty on raw logits. Brackets and whiskers are 95% intervals."
    )
    splits = list(dict.fromkeys(row["split"] for row in summary))
    for split in splits if len(splits) > 2 else splits[:1]:
        rows = [{key: row[key] for key in row if key != "split"} for row in summary if row["split"] == split]
        yield (
            Section("All schemas", note, plots.validity_plot(summary), rows)
            if split == "all"
            else Section(split, rows=rows)
        )
    if unreadable := [(case["name"], case["unreadable"], "") for case in cases if case["unreadable"]]:
        yield Section("Unreadable files", "These are not in the rates.", outputs=unreadable)
    for arm in dict.fromkeys(row["arm"] for row in summary):
        failures = [
            (f"{case['name']} at {run['penalty']}", run["detail"] or "valid by a forced ending", run["text"])
            for case in cases
            for run in case["runs"]
            if run["arm"] == arm and run["outcome"] != "complete"
        ]
        yield Section(f"Failing and forced outputs: {arm}", outputs=failures)


def _masks(report: Report) -> Iterator[Section]:
    note = "A schema passes when it compiles, every valid instance is accepted, and no invalid one is."
    yield Section(
        "Schemas that pass", note, plots.rates_plot(report["summary"], "split", "pass"), report["summary"]
    )
    failures = [
        (case["name"], case["outcome"], case["detail"])
        for case in report["cases"]
        if case["outcome"] != "pass"
    ]
    yield Section("Failures", outputs=sorted(failures, key=lambda failure: failure[1]))


def _extraction(report: Report) -> Iterator[Section]:
    note = (
        "Precision, recall and F1 count the values that are present. The share of fields that are right "
        "counts nulls too, and so flatters a sparse record. Brackets and whiskers are 95% intervals."
    )
    plotted = [row for row in report["summary"] if not row["measure"].startswith("/")]
    yield Section("Accuracy", note, plots.rates_plot(plotted, "measure", "rate"), report["summary"])
    if figures := report.get("confidence"):
        note = (
            "AUROC is the chance that a right value has more confidence than a wrong one. 0.5 is a coin. "
            "Calibration error is the mean gap between confidence and the share that is right."
        )
        rows = [{name: each for name, each in figures.items() if name != "curve"}]
        yield Section("Confidence", note, plots.error_plot(figures["curve"]), rows)
    failures = [
        (
            str(case["id"]),
            case["error"] or f"wrong: {', '.join(wrong)}",
            f"{case['text']}\n\nexpected {cell(case['expected'])}\ngot      {cell(case['value'])}",
        )
        for case in report["cases"]
        if (wrong := [pointer for pointer, right in case["fields"].items() if not right])
    ]
    yield Section("Rows with a wrong field", outputs=failures)


def _gauge(report: Report) -> Iterator[Section]:
    note = (
        "Adding a constant to all logits changes no probability, so it should change no token. "
        "The flip rule: a seen top token loses to the best unseen one when their gap "
        "is less than what the penalty takes off it."
    )
    yield Section("Probes", note, plots.rates_plot(report["summary"], "measure", "rate"), report["summary"])
    changed = [
        (
            case["name"],
            f"{arm}: {run['changed']} of {run['tokens']} tokens",
            "shifted up:\n{}\n\nshifted down:\n{}".format(*run["texts"]),
        )
        for case in report["cases"]
        for arm, run in case["shifted"].items()
        if run["changed"]
    ]
    yield Section("Outputs that the shift changed", outputs=changed)


def _explain(report: Report) -> Iterator[Section]:
    steps = report["cases"]
    yield Section("The document", rows=report["summary"])
    if chosen := [step for step in steps if step["candidates"]]:
        most = max(
            chosen, key=lambda step: sum(abs(each["after"] - each["before"]) for each in step["candidates"])
        )
        note = f"The step at which the penalty did most. The token taken was {most['token']!r}."
        yield Section(f"Step {most['step']}", note, plots.step_plot(most["candidates"]))
        yield Section(
            "What the penalty did at each step",
            "Red lost probability; blue gained it.",
            plots.heat_map(steps),
        )
    note = (
        "Each value, and under it those that lost to it. In nats: the model's log-probability of it, "
        "what the mask took, the margin to the next token, and the gap to nothing."
    )
    yield Section("Values", note, rows=report.get("values"))
    note = "Probabilities: the model's own (raw), among the allowed tokens (before), and penalised (after)."
    yield Section("Tokens", note, rows=step_rows(steps))


def _suite(report: Report) -> Iterator[Section]:
    cases = report["cases"]
    rates = [
        {
            "name": case["name"],
            "rate": dict.fromkeys(
                ("share", "low", "high"), sum(case["checks"].values()) / len(case["checks"])
            ),
        }
        for case in cases
    ]
    note = report["settings"]["mismatch"] or "The plot shows the share of each case's checks that pass."
    yield Section("Result", note, plots.rates_plot(rates, "name", "rate"), report["summary"])
    worse = [
        (case["name"], ", ".join(case["worse"]), case["error"] or case["text"])
        for case in cases
        if case["worse"]
    ]
    yield Section("Cases that got worse", outputs=worse)


def _fit(report: Report) -> Iterator[Section]:
    yield Section("Result", " ".join(report["notes"]))
    note = "F1 on the rows that were kept back. Brackets are 95% intervals."
    yield Section("Before and after", note, rows=report["summary"])
    if figures := report["confidence"]:
        note = "What `max_error` can promise, and the share of the checked values that would pass."
        yield Section(
            "Error against the share kept", note, plots.error_plot(figures["curve"]), report["promises"]
        )
    disputed = [
        (
            case["place"],
            f"{case['pointer'] or 'the value'}, at {case['confidence']:.0%}",
            f"{case['text']}\n\nlabel {cell(case['expected'])}\nmodel {cell(case['value'])}",
        )
        for case in report["cases"]
    ]
    yield Section("The labels that the model most disputes", "Either may be wrong.", outputs=disputed)
    if report["unquoted"]:
        yield Section(
            "Labels that are not in their text", outputs=[(place, at, "") for place, at in report["unquoted"]]
        )


_KINDS: dict[str, Callable[[Report], Iterator[Section]]] = {
    "validity": _validity,
    "masks": _masks,
    "extraction": _extraction,
    "gauge": _gauge,
    "explain": _explain,
    "suite": _suite,
    "fit": _fit,
}


def render(report: Report) -> str:
    loader = jinja2.PackageLoader(__package__, ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {
        "grid": grid,
        "cell": cell,
        "base64": lambda svg: base64.b64encode(svg.encode(errors="replace")).decode(),
    }
    template = environment.get_template("report.html.jinja")
    return template.render(report=report, sections=_KINDS[report["kind"]](report), most=_MOST_LISTED)
