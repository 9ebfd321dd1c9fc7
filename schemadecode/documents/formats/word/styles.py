"""Word's styles and numbered lists: what a run or a paragraph does not say itself."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ..flow import numeral

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_FIRSTS = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}
_MOST_BASES = 20


def value_of(element: Any, path: str, name: str = "val") -> str | None:
    """The empty text for a setting that stands there with no value, which turns it on."""
    found = None if element is None else element.find("/".join(W + each for each in path.split("/")))
    return None if found is None else found.get(W + name, "")


def is_on(value: str | None) -> bool:
    return value is not None and value not in ("0", "false", "off")


class Styles:
    def __init__(self, styles: Any) -> None:
        self._by_id = (
            {} if styles is None else {each.get(W + "styleId"): each for each in styles.iter(W + "style")}
        )
        self._known: dict[tuple[str | None, str, str], str | None] = {}

    def setting(self, style: str | None, path: str, name: str = "val") -> str | None:
        if (style, path, name) not in self._known:
            values = (value_of(each, path, name) for each in self._bases(style))
            self._known[style, path, name] = next((each for each in values if each is not None), None)
        return self._known[style, path, name]

    def _bases(self, style: str | None) -> Iterator[Any]:
        for _ in range(_MOST_BASES):
            if style in self._by_id:
                yield self._by_id[style]
                style = value_of(self._by_id[style], "basedOn")


class Numbering:
    """Lists that share a definition count on together, unless one says where it starts."""

    def __init__(self, numbering: Any, styles: Styles) -> None:
        children = [] if numbering is None else list(numbering)
        self._styles = styles
        self._lists = {each.get(W + "numId"): each for each in children if each.tag == W + "num"}
        self._definitions = {
            each.get(W + "abstractNumId"): each for each in children if each.tag == W + "abstractNum"
        }
        self._counts: dict[Any, dict[int, int]] = defaultdict(dict)
        self._begun: set[tuple[str, int]] = set()

    def label(self, paragraph: Any) -> str:
        """Call it once for each paragraph, in order."""
        style = value_of(paragraph, "pPr/pStyle")
        name, depth = (
            value_of(paragraph, path) or self._styles.setting(style, path)
            for path in ("pPr/numPr/numId", "pPr/numPr/ilvl")
        )
        if name is None or (definition := self._definition(name)) is None:
            return ""
        changes = {int(each.get(W + "ilvl")): each for each in self._lists[name].iter(W + "lvlOverride")}
        found = [*definition.iter(W + "lvl"), *self._lists[name].iter(W + "lvl")]
        levels = {int(each.get(W + "ilvl", 0)): each for each in found}
        own = (at for at, each in levels.items() if style and value_of(each, "pStyle") == style)
        at = int(depth) if depth else next(own, 0)
        counts = self._counts[definition]
        if (start := value_of(changes.get(at), "startOverride")) and (name, at) not in self._begun:
            counts[at] = int(start) - 1
        self._begun.add((name, at))
        for outer in range(at + 1):
            counts.setdefault(outer, int(value_of(levels.get(outer), "start") or 0) - (outer == at))
        self._counts[definition] = {
            each: count + (each == at) for each, count in counts.items() if each <= at
        }
        return _written(levels, at, self._counts[definition])

    def _definition(self, name: str | None) -> Any:
        found = self._definitions.get(value_of(self._lists.get(name), "abstractNumId"))
        if link := value_of(found, "numStyleLink"):
            linked = self._lists.get(self._styles.setting(link, "pPr/numPr/numId"))
            return self._definitions.get(value_of(linked, "abstractNumId"))
        return found


def _written(levels: dict[int, Any], at: int, counts: dict[int, int]) -> str:
    def number(match: re.Match[str]) -> str:
        level = int(match[1]) - 1
        form = (
            "decimal" if is_on(value_of(levels.get(at), "isLgl")) else value_of(levels.get(level), "numFmt")
        )
        text = numeral(counts.get(level, 1), _FIRSTS.get(form or "", "1"))
        return "" if form == "none" else text.zfill(2) if form == "decimalZero" else text

    if value_of(levels.get(at), "numFmt") == "bullet":
        return "\u2022"
    return re.sub(r"%(\d)", number, value_of(levels.get(at), "lvlText") or "")
