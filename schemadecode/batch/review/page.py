"""One file that holds the page's style, its script and its rows."""

from __future__ import annotations

import base64
import hashlib
import html
import json
from collections.abc import Iterable, Sequence
from importlib import resources
from string import Template
from typing import Any

from ..readers.entries import Document
from .views import View, row_view

# Each uses only those before it.
_SCRIPTS = (
    *("vendor/preact", "vendor/json-schema"),
    *(f"script/{name}" for name in ("records", "shapes", "faults", "readings", "passages", "corrections")),
    *(f"script/{name}" for name in ("filters", "state", "moving", "editing", "filing")),
    *(f"script/draw/{name}" for name in ("parts", "text", "picture", "record", "bar", "page")),
    "script/start",
)


def render(title: str, views: list[View], total: int, **facts: Any) -> str:
    """`total` is the job's number of rows, of which the page may hold only some. Corrections need a `job`."""
    style = _part("page.css")
    script = "\n".join(['"use strict";', *(_part(f"{name}.js") for name in _SCRIPTS)])
    data = json.dumps(
        {"title": title, "total": total, **facts, "rows": views}, ensure_ascii=False, separators=(",", ":")
    )
    # No text can end the element that holds it, and the policy lets no other script run.
    data = data.replace("<", "\\u003c").encode(errors="backslashreplace").decode()
    policy = (
        f"default-src 'none'; img-src data:; style-src '{_hashed(style)}'; script-src '{_hashed(script)}'"
    )
    licences = html.escape(_part("vendor/LICENSES.txt"))
    return Template(_part("page.html")).substitute(
        policy=policy, style=style, script=script, data=data, licences=licences
    )


def notebook_view(rows: Iterable[dict[str, Any]], documents: Sequence[Document], total: int) -> str:
    """In a frame of its own, so that the page and the notebook cannot reach each other."""
    pairs = zip(documents, rows, strict=False)
    views = [row_view(row, row.get("text") or each.original) for each, row in pairs]
    page = html.escape(render("Records", views, total))
    style = "width: 100%; height: 620px; border: 1px solid #8884; border-radius: 8px"
    return f'<iframe title="Records" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


def _part(name: str) -> str:
    return (resources.files(__package__) / name).read_text("utf-8")


def _hashed(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
