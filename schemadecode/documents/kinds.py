"""Which reader a file needs. It imports no reader, so the job's own process may ask."""

from __future__ import annotations

import re
from pathlib import PurePath

from ..settings.extras import require

_SUFFIXES = {
    "pdf": (".pdf",),
    "docx": (".docx", ".docm", ".dotx"),
    "html": (".html", ".htm", ".xhtml"),
    "eml": (".eml", ".mht", ".mhtml"),
    "picture": (".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif", ".heic", ".avif"),
    "xlsx": (".xlsx", ".xlsm"),
}
_MARKS = {
    "pdf": re.compile(rb"%PDF-"),
    "picture": re.compile(rb"\xff\xd8\xff|\x89PNG\r\n|II\*\0|MM\0\*|RIFF....WEBP", re.DOTALL),
}
KINDS = tuple(_SUFFIXES)
PICTURED = "pdf", "picture"  # a vision model is shown these


def kind_of(name: str, head: bytes = b"") -> str | None:
    """What a file begins with counts for more than its name."""
    suffix = PurePath(name.lower()).suffix
    by_name = next((kind for kind, suffixes in _SUFFIXES.items() if suffix in suffixes), None)
    return next((kind for kind, mark in _MARKS.items() if mark.match(head)), by_name)


def require_reader(kind: str | None) -> None:
    if kind == "xlsx":
        require("tables", "reading xlsx files", "openpyxl", "defusedxml")
    else:
        require("documents", "reading pictures" if kind == "picture" else f"reading {kind} files")
