"""What every evaluation shares: the report, progress that survives a kill, and confidence intervals."""

from __future__ import annotations

import math
import os
import platform
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from importlib import metadata
from itertools import islice
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ... import storage
from ...errors import InputError
from ...settings.extras import require
from .tables import Report, Row

PathLike = str | os.PathLike[str]

_PACKAGES = ("schemadecode", "torch", "transformers", "llguidance", "jsonschema", "jsonschema-rs")


def share(hits: int, total: int) -> dict[str, float] | None:
    """With its 95% Wilson interval."""
    if not total:
        return None
    rate, z = hits / total, 1.96
    centre, scale = rate + z * z / (2 * total), 1 + z * z / total
    spread = z * math.sqrt(rate * (1 - rate) / total + z * z / (4 * total * total))
    return {
        "share": rate,
        "low": max(0, (centre - spread) / scale),
        "high": min(1, (centre + spread) / scale),
    }


def mean_share(values: list[float]) -> dict[str, float] | None:
    """The mean of rates between 0 and 1, with its 95% interval by the normal approximation."""
    if not values:
        return None
    mean = sum(values) / len(values)
    if len(values) == 1:
        return {"share": mean, "low": 0, "high": 1}
    spread = 1.96 * math.sqrt(sum((each - mean) ** 2 for each in values) / (len(values) - 1) / len(values))
    return {"share": mean, "low": max(0, mean - spread), "high": min(1, mean + spread)}


def check_report(folder: PathLike | None) -> None:
    """Every evaluation begins with this, since its page is drawn last."""
    if folder is not None:
        require("reports", "a report")


def begun_with(folder: PathLike | None) -> dict[str, Any]:
    """The settings and the defaults of the run whose progress a folder holds, if any."""
    path = Path(folder or "") / "progress.jsonl"
    firsts = [] if folder is None else islice(storage.entries(path, "name"), 1)
    return next((storage.current(row, path, "progress", "settings") for _, _, row in firsts), {})


def resumable(
    folder: PathLike | None,
    settings: dict[str, Any],
    names: list[str],
    run: Callable[[set[str]], Iterable[Row]],
    progress: bool,
    defaults: Mapping[str, Any] | None = None,
) -> list[Row]:
    """A row for each name. `run` gives the rows for the names that the folder has no result for yet."""
    done: dict[str, Row] = {}
    with ExitStack() as stack:
        journal = None
        if folder is not None:
            path = Path(folder) / "progress.jsonl"
            stack.enter_context(storage.locked(path))
            size = 0
            for start, size, row in storage.entries(path, "name"):  # noqa: B007
                if start:
                    done[row["name"]] = row
                elif changes := storage.changes(begun_with(folder)["settings"], settings, "settings"):
                    raise InputError(
                        f"{folder} holds another run: {'; '.join(changes)}. Choose another folder"
                    )
            journal = stack.enter_context(closing(storage.Journal(path, size)))
            if not size:
                header = {"name": None, "settings": settings, "defaults": defaults}
                journal.append(storage.stamped("progress", header))
        todo = set(names) - set(done)
        bar = tqdm(
            run(todo) if todo else (),
            total=len(names),
            initial=len(done),
            unit="case",
            smoothing=0,
            disable=not progress,
        )
        for row in bar:
            done[row["name"]] = row
            if journal:
                journal.append(row)
    return [done[name] for name in names]


def make_report(
    folder: PathLike | None,
    kind: str,
    settings: dict[str, Any],
    summary: list[Row],
    cases: list[Row],
    **others: Any,
) -> Report:
    versions = {name: _version(name) for name in _PACKAGES} | {"python": platform.python_version()}
    content = {
        "kind": kind,
        "settings": settings,
        "versions": versions,
        "summary": summary,
        "cases": cases,
    } | others
    if folder is None:
        return storage.stamped("report", content)
    from .pages import render

    report = storage.save(Path(folder) / "report.json", "report", content)
    with storage.replacing(Path(folder) / "report.html") as file:
        file.write(render(report).encode(errors="replace"))
    return report


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
