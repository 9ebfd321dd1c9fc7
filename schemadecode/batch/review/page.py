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

_SCRIPTS = ("records", "schema", "corrections", "filters", "document", "editing", "rows", "start")


def render(
    title: str, views: list[View], total: int, job: str | None = None, flat: list[Any] | None = None
) -> str:
    """`total` is the job's number of rows, of which the page may hold only some. Corrections need a `job`."""
    style, script = _part("page.css"), "\n".join(_part(f"script/{name}.js") for name in _SCRIPTS)
    data = json.dumps(
        {"title": title, "total": total, "job": job, "schemas": flat or [], "rows": views},
        ensure_ascii=False,
        separators=(",", ":"),
    )
    # No text can end the element that holds it, and the policy lets no other script run.
    data = data.replace("<", "\\u003c").encode(errors="backslashreplace").decode()
    policy = f"default-src 'none'; style-src '{_hashed(style)}'; script-src '{_hashed(script)}'"
    return Template(_part("page.html")).substitute(policy=policy, style=style, script=script, data=data)


def notebook_view(rows: Iterable[dict[str, Any]], documents: Sequence[Document], total: int) -> str:
    """In a frame of its own, so that the page and the notebook cannot reach each other."""
    views = [row_view(row, each.original) for each, row in zip(documents, rows, strict=False)]
    page = html.escape(render("Records", views, total))
    style = "width: 100%; height: 620px; border: 1px solid #8884; border-radius: 8px"
    return f'<iframe title="Records" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


def _part(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def _hashed(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
