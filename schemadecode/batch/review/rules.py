"""What the page needs to judge a correction as `convert` does, and to read a passage as the job did."""

from __future__ import annotations

import json
import re
from itertools import groupby
from typing import Any

from ...readings.locales import months
from ...readings.reading import DAY_IS_FIRST, POINT_IS_DECIMAL
from ...readings.source import Found, Readings
from ...schema.load.openapi import in_standard_keywords
from ...schema.normalise.formats import format_names, format_patterns
from ..output.corrections import stored_schema
from .views import View, in_units


class Rules:
    def __init__(self, header: dict[str, Any]) -> None:
        self._schema = stored_schema(header)
        self._locale = header["job"].get("settings", {}).get("locale")
        self._taught = header.get("conventions")
        self._text = json.dumps(header["schema"])
        self._has_numbers = not self._schema or bool(re.search(r'"(number|integer|decimal)"', self._text))
        self._has_dates = bool(re.search(r'"format": "(date|time)', self._text))

    def facts(self) -> View:
        if not self._schema:
            return {}
        documents, places = self._schema
        return {
            "schema": in_standard_keywords(documents, places)[documents.uri],
            "draft": documents.root.draft,
            "formats": {name: format_patterns(name) for name in format_names() if f'"{name}"' in self._text},
            "months": months(self._locale) if self._has_dates else {},
        }

    def readings(self, text: str | None) -> View:
        """Of one document, with the conventions that it follows."""
        readings, found = Readings(text or "", self._locale, self._taught), dict[str, Any]()
        if self._has_numbers:
            found["numbers"] = _passages(readings.numbers, readings.source)
            found["isPointDecimal"] = readings.numbers.conventions.get(POINT_IS_DECIMAL)
        if self._has_dates:
            found["dates"] = _passages(readings.dates, readings.source)
            found["isDayFirst"] = readings.dates.conventions.get(DAY_IS_FIRST)
        return {name: each for name, each in found.items() if each not in (None, [])}


def _passages(found: Found, text: str) -> list[list[Any]]:
    """Each span, and then the spellings of each value that it may mean."""
    unit = in_units(text)
    return [
        [*map(unit, span), *dict.fromkeys(each.spellings for each in alike)]
        for span, alike in groupby(found.possible, key=lambda each: each.span)
    ]
