"""A suite's result for other programs: JUnit XML for a CI server, and Markdown for a pull request."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ... import storage
from ..report.tables import Row


def complaint(row: Row) -> str:
    return f"{row['name']} no longer passes: {', '.join(row['worse'])}. {row['error'] or row['text']}"


def write_markdown(path: Path, name: str, rows: list[Row], mismatch: str | None, notes: list[str]) -> None:
    worse = sum(bool(row["worse"]) for row in rows)
    verdict = f"{worse} of {len(rows)} cases got worse" if worse else f"none of {len(rows)} cases got worse"
    lines = [f"### {_plain(name)}: {'not comparable' if mismatch else verdict}", ""]
    lines += [line for note in filter(None, [mismatch, *notes]) for line in (_plain(note), "")]
    lines += ["| Case | Checks passed | Worse | F1 | Change from the baseline |", "|---|---|---|---|---|"]
    for row in sorted(rows, key=lambda row: not row["worse"]):
        passed = f"{sum(row['checks'].values())} of {len(row['checks'])}"
        f1 = f"{100 * row['scores']['f1']:.1f}" if "scores" in row else ""
        cells = [_plain(row["name"]), passed, _plain(", ".join(row["worse"])), f1, _change(row)]
        lines.append(f"| {' | '.join(cells)} |")
    with storage.replacing(path) as file:
        file.write("\n".join([*lines, ""]).encode(errors="replace"))


def _change(row: Row) -> str:
    if "f1_change" not in row:
        return ""
    change, low, high = (100 * row["f1_change"][name] for name in ("change", "low", "high"))
    verdict = "worse" if high < 0 else "better" if low > 0 else "within noise" if low < high else "none"
    return f"{change:+.1f} ({low:+.1f} to {high:+.1f}): {verdict}"


def _plain(text: str) -> str:
    """So that a case's name stays text, and makes no link, mention or cell."""
    return re.sub(r"[\\`*_\[\]<>|&#@~!:$]", lambda match: f"&#{ord(match[0])};", " ".join(text.split()))


def write_junit(path: Path, name: str, rows: list[Row], mismatch: str | None) -> None:
    def element(parent: Any, tag: str, **attributes: Any) -> Any:
        # XML cannot hold control characters, even escaped.
        clean = {
            key: re.sub(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]", "?", str(each))
            for key, each in attributes.items()
        }
        return ElementTree.SubElement(parent, tag, clean)

    root, errors = ElementTree.Element("testsuites"), int(bool(mismatch))
    failures = sum(bool(row["worse"]) for row in rows)
    suite = element(root, "testsuite", name=name, tests=len(rows) + errors, failures=failures, errors=errors)
    for row in rows:
        case = element(suite, "testcase", classname=name, name=row["name"])
        if row["worse"]:
            element(case, "failure", message=complaint(row))
    if mismatch:
        element(element(suite, "testcase", classname=name, name="baseline"), "error", message=mismatch)
    with storage.replacing(path) as file:
        ElementTree.ElementTree(root).write(file, "utf-8", xml_declaration=True)
