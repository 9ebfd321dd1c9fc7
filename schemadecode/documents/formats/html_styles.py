"""The little of CSS that says whether text is shown, and whether it stands apart."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from typing import Any

import tinycss2
from selectolax.lexbor import SelectolaxError

_HEEDED = {"display", "visibility", "opacity", "vertical-align", "text-decoration", "white-space"}
_OPTIONS = {"skip_comments": True, "skip_whitespace": True}

Style = dict[str, str]


class Styles:
    """Rules for some screens only, and sheets in other files, are left out."""

    def __init__(self, tree: Any) -> None:
        self._by_node: dict[int, Style] = defaultdict(dict)
        sheets = (
            each for each in tree.css("style") if (each.attributes.get("media") or "all") in ("all", "screen")
        )
        rules = [
            (selector, style)
            for sheet in sheets
            for rule in tinycss2.parse_stylesheet(sheet.text(), **_OPTIONS)
            if rule.type == "qualified-rule" and (style := _declared(rule.content))
            for selector in tinycss2.serialize(rule.prelude).split(",")
        ]
        for selector, style in sorted(rules, key=lambda rule: _specificity(rule[0])):
            with suppress(SelectolaxError):  # a browser passes over one that it does not know, too
                for node in tree.css(selector.strip()):
                    self._by_node[node.mem_id] |= style

    def of(self, node: Any) -> Style:
        own = node.attributes.get("style")
        return self._by_node.get(node.mem_id, {}) | (_declared(own) if own else {})


def _specificity(selector: str) -> tuple[int, int]:
    return selector.count("#"), sum(map(selector.count, ".[:"))


def _declared(content: Any) -> Style:
    return {
        each.lower_name: tinycss2.serialize(each.value).strip().lower()
        for each in tinycss2.parse_declaration_list(content, **_OPTIONS)
        if each.type == "declaration" and each.lower_name in _HEEDED
    }
