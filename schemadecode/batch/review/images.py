"""The images of the documents' pages, within a bound on their size."""

from __future__ import annotations

import base64
import logging
from contextlib import closing
from typing import Any

from ...documents.pool import Pool
from ...errors import InputError
from ..readers.entries import Entry
from .views import View, word_views

_log = logging.getLogger(__name__)

_WITH_PAGES = ("pdf", "picture", "eml")


def image_views(rows: list[dict[str, Any]], entries: dict[int, Entry], megabytes: float) -> dict[int, View]:
    """By row. The pages that hold values come first, and among those the rows with something amiss."""
    room = int(megabytes * 1e6 * 3 / 4)  # before Base64
    files = {at: each.unopened for at, each in entries.items() if each.unopened}
    rows = [row for row in rows if row["row"] in files and files[row["row"]].kind in _WITH_PAGES]
    rows.sort(key=lambda row: row["status"] == "complete")
    images: dict[int, dict[int, bytes]] = {row["row"]: {} for row in rows}
    counts: dict[int, int] = {}
    causes: dict[int, str] = {}
    with closing(Pool()) as pool:
        for row in (*rows, *rows):
            at, file = row["row"], files[row["row"]]
            pages = range(1, counts[at] + 1) if at in counts else {1, *row.get("pages", {}).values()}
            wanted = sorted(set(pages) - images[at].keys())
            if not wanted or at in causes or room <= 0:
                continue
            try:
                album = pool.album(file.name, file.read(), file.kind, wanted, room)
            except InputError as error:
                causes[at] = str(error)
                continue
            counts[at] = album.count
            images[at] |= album.images
            room = 0 if album.is_full else room - sum(map(len, album.images.values()))
    bound = f"the page holds {megabytes:g} MB of images at most. Raise --image-megabytes"
    views = {}
    for row in rows:
        at = row["row"]
        count = counts.get(at, max(row.get("pages", {}).values(), default=int(files[at].kind != "eml")))
        view: View = {"pages": [_as_text(images[at].get(page + 1)) for page in range(count)]}
        view |= {"words": word_views(row)} if images[at] else {}
        view |= (
            {"leftOut": causes.get(at, "they cannot be drawn" if room > 0 else bound)}
            if len(images[at]) < count
            else {}
        )
        views[at] = view if count else {}
    if lacking := [view["leftOut"] for view in views.values() if "leftOut" in view]:
        _log.warning("Images of %d of %d documents were left out, as %s", len(lacking), len(rows), lacking[0])
    return views


def _as_text(image: bytes | None) -> str | None:
    return base64.b64encode(image).decode() if image else None
