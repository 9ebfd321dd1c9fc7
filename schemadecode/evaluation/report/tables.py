"""A report's rows as text, for the terminal and for the page."""

from __future__ import annotations

import json
from typing import Any

Row = dict[str, Any]
Report = dict[str, Any]


def cell(value: Any) -> str:
    if isinstance(value, dict) and "share" in value:
        return f"{value['share']:.1%} ({100 * value['low']:.0f}\u2013{100 * value['high']:.0f})"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}" if value <= 1 else f"{value:,.1f}"
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def grid(rows: list[Row]) -> list[list[str]]:
    """The header, then the rows."""
    return [
        [name.replace("_", " ") for name in rows[0]],
        *([cell(value) for value in row.values()] for row in rows),
    ]


def as_text(rows: list[Row]) -> str:
    lines = grid(rows)
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def step_rows(steps: list[Row]) -> list[Row]:
    return [
        {name: each for name, each in step.items() if name != "candidates"} | {"token": repr(step["token"])}
        for step in steps
    ]
