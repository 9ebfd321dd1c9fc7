"""`schemadecode eval`. Each command passes its arguments to the function of `schemadecode.evaluation`."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from ..errors import SettingsError
from ..settings.defaults import DEFAULT_MODEL, USUAL_BUDGET
from ..settings.extras import require
from . import options
from .options import APP_SETTINGS, FAILED, PENALTY_HELP, parse_penalty, print_table, read_lines, with_options

app = Typer(help="Measure what masks and penalties do to a model and its schemas.", **APP_SETTINGS)

ReportFolder = Annotated[Path | None, Option(metavar="DIR", help="Write report.json and report.html here.")]
Limit = Annotated[int | None, Option(help="Use only this many.")]


def _run(name: str, given: dict[str, Any]) -> dict[str, Any]:
    from .. import evaluation

    arguments = {key: value for key, value in given.items() if value is not None}
    report = getattr(evaluation, name)(**arguments.pop("keywords", {}), **arguments)
    print_table(report["summary"])
    if given["report"]:
        print(f"The report is in {given['report'] / 'report.html'}", file=sys.stderr)
    return report


@app.command()
def validity(
    path: Annotated[Path, Argument(help="A JSONSchemaBench checkout, or any folder of schemas.")],
    model: options.Model = DEFAULT_MODEL,
    penalties: Annotated[
        list[str] | None,
        Option("--penalty", help=f"{PENALTY_HELP}. Repeat it to sweep.  [default: 1.0 1.1 1.3]"),
    ] = None,
    arms: Annotated[
        list[str] | None, Option("--arm", help="Such as mask-stock or ours.  [default: all]")
    ] = None,
    max_tokens: int = USUAL_BUDGET,
    extra_keys: Annotated[bool | None, Option(help="Whether the masks allow undeclared keys.")] = None,
    one_shot: Annotated[
        bool, Option("--one-shot", help="Give every arm the same prompt, with a worked example.")
    ] = False,
    preset: Annotated[str | None, Option(help="paper: the schemas that Hollows 2026 used.")] = None,
    limit: Limit = None,
    seed: Annotated[int, Option(help="Picks the sample of --limit schemas.")] = 0,
    batch_size: Annotated[int | None, Option(help="Outputs at a time.")] = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    report: ReportFolder = None,
    progress: options.Progress = True,
) -> None:
    """How often the output fits its schema, for each way of masking and penalising."""
    swept = {"penalties": [*map(parse_penalty, penalties)] if penalties else None, "arms": arms or None}
    given = {name: value for name, value in locals().items() if name != "swept"}
    for case in _run("evaluate_validity", given | swept)["cases"]:
        if case["unreadable"]:
            print(f"warning: {case['name']} is left out: {case['unreadable']}", file=sys.stderr)


@app.command()
def masks(
    path: Annotated[Path, Argument(help="A checkout of MaskBench or of the JSON Schema Test Suite.")],
    tokenizer: Annotated[str, Option(help="A hub name or a folder.")] = DEFAULT_MODEL,
    key_order: Annotated[str | None, Option(help="[default: any for the test suite, else schema]")] = None,
    every: Annotated[int, Option(help="Take one schema in this many.")] = 1,
    report: ReportFolder = None,
    progress: options.Progress = True,
) -> None:
    """Score the masks on labelled instances, with no model."""
    _run("evaluate_masks", locals())


@app.command()
@with_options(options.ROWS | options.JOB | options.GENERATION)
def extraction(
    path: Annotated[Path, Argument(help="Rows with a text and an `expected` record.")],
    schema: options.SchemaOrFitted = None,
    model: options.JobModel = None,
    limit: Limit = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    report: ReportFolder = None,
    progress: options.Progress = True,
    **keywords: Any,
) -> None:
    """Precision, recall and F1 against expected records."""
    _run("evaluate_extraction", locals())


@app.command()
def score(
    output: Annotated[Path, Argument(help="The JSONL file that `extract` wrote.")],
    expected: Annotated[Path, Option(help="Rows with an id and an `expected` record.")],
    fields: options.Fields = None,
    skip: options.Skip = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with rates as fractions.")] = False,
    plot: Annotated[
        Path | None, Option(help="An SVG file: the error against the share of values kept.")
    ] = None,
) -> None:
    """Precision, recall and F1 of a job's output, with no model."""
    from ..evaluation.metrics.scores import score as score_output

    if plot:
        require("reports", "--plot")
    scores = score_output(output, expected, fields=fields or (), skip=skip or ())
    if plot:
        _plot_error(scores["confidence"], plot)
    if as_json:
        print(json.dumps(scores, indent=1))
        return
    names = ("precision", "recall", "f1", "right", "given", "expected")
    groups = {"all": scores} | {field: each for field, each in scores["fields"].items() if field}
    print_table([{"field": field} | {name: each[name] for name in names} for field, each in groups.items()])
    if figures := scores["confidence"]:
        print()
        print_table([{name: figures[name] for name in ("values", "auroc", "calibration_error")}])
        print()
        print_table(figures["curve"][1::2] or figures["curve"])
    counts = f"{scores['rows']:,} rows scored, {scores['errors']:,} of them errors"
    print(f"{counts}; {scores['unscored']:,} have no expected record.", file=sys.stderr)


def _plot_error(figures: dict[str, Any] | None, path: Path) -> None:
    from .. import storage
    from ..evaluation.report.plots import error_plot

    if not figures:
        raise SettingsError("--plot needs the confidence of each value: run the job with --confidence")
    with storage.replacing(path) as file:
        file.write(error_plot(figures["curve"]).encode())


@app.command()
def gauge(
    model: options.Model = DEFAULT_MODEL,
    prefixes: Annotated[Path | None, Option(help="A text on each line.  [default: four built in]")] = None,
    penalty: float = 1.3,
    shift: Annotated[float, Option(help="What is added to all logits, and taken away.")] = 5.0,
    prefix_tokens: int = 32,
    max_tokens: int = 200,
    batch_size: Annotated[int | None, Option(help="Outputs at a time.")] = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    report: ReportFolder = None,
    progress: options.Progress = True,
) -> None:
    """How much a penalty depends on the zero point of a model's logits."""
    _run("evaluate_gauge", locals() | {"prefixes": prefixes and read_lines(prefixes)})


@app.command()
@with_options(options.GENERATION)
def explain(
    prompt: Annotated[str | None, Argument()] = None,
    schema: options.SchemaOrFitted = None,
    model: options.Model = DEFAULT_MODEL,
    device: options.Device = None,
    dtype: options.Dtype = None,
    report: ReportFolder = None,
    **keywords: Any,
) -> None:
    """One generation, token by token: its role and its probabilities. Then each value's evidence."""
    keywords["examples"] = options.read_examples(keywords.get("examples"))
    found = _run("explain", locals())
    from ..evaluation.report.tables import step_rows

    print()
    print_table(step_rows(found["cases"]))
    print()
    print_table(found["values"])
    for mapping in found["mappings"]:
        rows, place = mapping["rows"], mapping["list"] or "the root"
        print(f"\n{rows:,} rows are copied to {place}. The model agrees on {mapping['agreement']:.0%}.")
        print_table([{"field": key, "from": source} for key, source in mapping["fields"].items()])


@app.command()
def suite(
    path: Annotated[Path, Argument(help="A YAML or TOML file of cases.")],
    baseline: Annotated[Path | None, Option(help="[default: every failed check counts]")] = None,
    update: Annotated[bool, Option("--update", help="Write the baseline.")] = False,
    allow_changes: Annotated[
        bool, Option("--allow-changes", help="Compare with a baseline made with other settings.")
    ] = False,
    model: Annotated[str | None, Option(help="[default: the one in the file]")] = None,
    junit: Annotated[Path | None, Option(help="Write JUnit XML here.")] = None,
    markdown: Annotated[Path | None, Option(help="Write a summary for a pull request here.")] = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    report: ReportFolder = None,
    progress: options.Progress = True,
) -> None:
    """Run your own cases, and exit with 1 if any got worse."""
    made = _run("run_suite", locals())
    worse = [case for case in made["cases"] if case["worse"]]
    from ..evaluation.suite.output import complaint

    for note in made["settings"]["notes"]:
        print(f"note: {note}")
    for case in worse:
        print(complaint(case))
    if worse:
        raise Exit(FAILED)
