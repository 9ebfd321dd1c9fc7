"""The regression suite: runs a user's own cases, and names those that got worse than a baseline."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from ... import storage
from ...batch.task import loaded_unless_named
from ...engine import model_identity, runtime_of
from ...errors import InputError, SchemaDecodeError, SettingsError
from ...schema.comparison import Tally
from ..metrics.scores import f1_change, measures, total
from ..report.reports import PathLike, Report, Row, check_report, make_report, resumable
from .checks import checked_rows
from .files import SUITE_DEFAULTS, read_suite
from .output import complaint, write_junit, write_markdown

_KEPT = ("checks", "scores", "tallies")  # in a baseline


def run_suite(
    path: PathLike,
    baseline: PathLike | None = None,
    *,
    update: bool = False,
    allow_changes: bool = False,
    model: Any = None,
    device: Any = None,
    dtype: Any = None,
    junit: PathLike | None = None,
    markdown: PathLike | None = None,
    report: PathLike | None = None,
    progress: bool = True,
) -> Report:
    """Each case of the report lists under "worse" what passed in the baseline and fails now.

    With no baseline, every failed check counts. A baseline made with another model or other settings
    raises once the run is over, unless `allow_changes` says that the comparison is meant.
    """
    check_report(report)
    if update and baseline is None:
        raise SettingsError("update needs a baseline to write")
    earlier = None
    if baseline is not None and not update:
        if not Path(baseline).exists():
            raise InputError(f"there is no baseline {baseline}: make it with update")
        earlier = storage.read(Path(baseline), "baseline", "made_with", "checks")
    defaults = earlier["defaults"] if earlier else SUITE_DEFAULTS
    suite = read_suite(Path(path), defaults)
    model = loaded_unless_named(suite.model if model is None else model, device, dtype)
    settings = {"model": model_identity(model), "dtype": str(dtype or "auto")}
    made_with: dict[str, Any] = settings | {"cases": {case.name: case.identity for case in suite.cases}}

    def run(_: set[str]) -> Iterator[Row]:
        return checked_rows(runtime_of(model, device, dtype), suite.cases)

    # Never resumed: a check must show what today's code does.
    rows = resumable(None, settings, [case.name for case in suite.cases], run, progress)
    for row in rows:
        row["worse"] = [] if update else _worse(row, earlier, made_with["cases"][row["name"]])
    changes, notes = ([], []) if earlier is None else _differences(earlier["made_with"], made_with)
    changes = [] if allow_changes else changes
    worse = [row["name"] for row in rows if row["worse"]]
    mismatch = changes and (
        f"the baseline {baseline} was made with other settings: {'; '.join(changes[:5])}. "
        f"Cases that got worse: {', '.join(worse) or 'none'}. Update the baseline, or allow the changes"
    )
    if update and baseline is not None:
        parts = {part: {row["name"]: row[part] for row in rows if part in row} for part in _KEPT}
        storage.save(Path(baseline), "baseline", {"made_with": made_with, "defaults": defaults} | parts)
    if junit is not None:
        write_junit(Path(junit), Path(path).stem, rows, mismatch or None)
    if markdown is not None:
        write_markdown(Path(markdown), Path(path).stem, rows, mismatch or None, notes)
    summary = {"cases": len(rows), "worse": len(worse), "passed": not worse and not mismatch}
    if tallies := [Tally(*each) for row in rows for each in row.get("tallies", [])]:
        summary |= {name: measures(total(tallies))[name] for name in ("precision", "recall", "f1")}
    made = make_report(
        report, "suite", settings | {"mismatch": mismatch or None, "notes": notes}, [summary], rows
    )
    if mismatch:
        raise SettingsError(mismatch)
    return made


def _worse(row: Row, baseline: dict[str, Any] | None, identity: dict[str, Any]) -> list[str]:
    """A threshold must hold whatever the baseline says. For a file, it also sets the row's `f1_change`."""
    failed = [check for check, passes in row["checks"].items() if not passes]
    if baseline is None:
        return failed
    name, firm = row["name"], row.get("limits", [])
    if name not in baseline["checks"]:
        return [check for check in failed if check in ("valid", *firm)]
    worse = [check for check in failed if check in firm or baseline["checks"][name].get(check, True)]
    before = baseline["tallies"].get(name)
    rows_then = baseline["made_with"].get("cases", {}).get(name, {}).get("rows")
    if before and "rows" in identity and identity["rows"] == rows_then:
        row["f1_change"] = f1_change([Tally(*each) for each in before], row["tallies"])
        worse += ["F1 as in the baseline"] * (row["f1_change"]["high"] < 0)
    return worse


def _differences(old: dict[str, Any], new: dict[str, Any]) -> tuple[list[str], list[str]]:
    """What makes a baseline unfit to compare with, and notes on cases that have come or gone."""
    old_cases, new_cases = old.get("cases", {}), new["cases"]
    shared = [name for name in new_cases if name in old_cases]
    notes = [f"the case {name!r} is new, and not in the baseline" for name in new_cases if name not in shared]
    notes += [f"the case {name!r} of the baseline is gone" for name in old_cases if name not in shared]
    then, now = (each | {"cases": {name: each["cases"][name] for name in shared}} for each in (old, new))
    return storage.changes(then, now), notes


def suite_tests(path: PathLike, baseline: PathLike | None = None, **keywords: Any) -> Callable[[str], None]:
    """A pytest function with a test for each case. The keywords are those of `run_suite`.

    test_extraction = suite_tests("suite.yaml", "baseline.json")
    """
    import pytest

    @cache
    def outcome() -> dict[str, Row] | SchemaDecodeError:
        try:
            return {
                row["name"]: row for row in run_suite(path, baseline, progress=False, **keywords)["cases"]
            }
        except SchemaDecodeError as error:
            return error

    @pytest.mark.parametrize("case", [case.name for case in read_suite(Path(path)).cases])
    def test(case: str) -> None:
        rows = outcome()
        if isinstance(rows, SchemaDecodeError):
            raise rows
        if rows[case]["worse"]:
            pytest.fail(complaint(rows[case]), pytrace=False)

    return test
