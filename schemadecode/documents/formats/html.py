"""A web page, as a browser with no scripts shows it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

from selectolax.lexbor import LexborHTMLParser
from w3lib.url import parse_data_uri

from ..blocks import Block
from . import pictures
from .context import Context
from .flow import Flow, Look, Span, numeral, table_of
from .html_styles import Style, Styles
from .plain import decoded, losses
from .symbols import TICKS

_UNSHOWN = re.compile("head|script|style|template|title|desc|datalist|iframe|noembed|noframes|rp|audio|video")
_APART = re.compile("p|h[1-6]|ul|ol|dl|pre|blockquote|hr|figure")
_BLOCK = re.compile(
    "address|article|aside|caption|center|d[dt]|details|div|fieldset|figcaption|footer|form|header|legend|li"
    "|main|nav|section|summary|text"
)
_SPACES = re.compile(r"[ \t\n\r\f\xa0]+")
_MOST_COLUMNS = 1000  # that a browser lets a cell span


class _Setting(NamedTuple):
    """What a node takes over from those around it."""

    flow: Flow
    look: Look = Look()
    keeps_spaces: bool = False
    is_in_row: bool = False  # of a flex box or a grid
    numbers: tuple[Iterator[int], str] | None = None  # of a list's items


def read(data: bytes, context: Context, charset: str | None = None) -> Iterator[Block]:
    markup = decoded(data, charset)
    tree, flow = LexborHTMLParser(markup), Flow()
    page = _Page(Styles(tree), context)
    # A stack of our own, since old pages leave thousands of tags open.
    walks = [page.walk(tree.root, _Setting(flow))]
    while walks:
        if inner := next(walks[-1], None):
            walks.append(page.walk(*inner))
        else:
            walks.pop()
    yield from flow.done()
    yield from losses(markup)


class _Page:
    def __init__(self, styles: Styles, context: Context) -> None:
        self._styles, self._context = styles, context

    def walk(self, node: Any, setting: _Setting) -> Iterator[tuple[Any, _Setting]]:
        """Writes a node. It gives each inner one that is to be written in its turn."""
        flow, tag = setting.flow, node.tag or "-"
        if tag == "-text":
            _write(node.text_content or "", setting)
        if tag.startswith("-") or not self._is_shown(node):
            return
        style = self._styles.of(node)
        display = style.get(
            "display", "block" if _BLOCK.fullmatch(tag) or _APART.fullmatch(tag) else "inline"
        )
        is_beside = setting.is_in_row or display.startswith("inline-") or display == "table-cell"
        is_block, is_apart = display != "inline" and not is_beside, bool(_APART.fullmatch(tag))
        if is_block:
            flow.end(is_apart)
        elif is_beside and flow.last:
            flow.write("\t" if setting.is_in_row or display == "table-cell" else " " * (flow.last != " "))
        if tag == "table":
            yield from self._table(node, setting)
        elif (text := self._own_text(node, flow)) is not None:
            flow.write(text, setting.look)
        else:
            inner = _inside(node, style, setting)
            if tag == "li":
                flow.write(_marker(node, setting))
            yield from ((child, inner) for child in node.iter(include_text=True))
        if is_block:
            flow.end(is_apart)

    def _is_shown(self, node: Any) -> bool:
        style, attributes = self._styles.of(node), node.attributes
        is_closed = "hidden" in attributes or (node.tag == "dialog" and "open" not in attributes)
        return not (
            _UNSHOWN.fullmatch(node.tag)
            or style.get("display", "none" if is_closed else "") == "none"
            or style.get("visibility") in ("hidden", "collapse")
            or style.get("opacity") == "0"
        )

    def _own_text(self, node: Any, flow: Flow) -> str | None:
        """Of a node that shows something other than what it holds."""
        tag, attributes = node.tag, node.attributes
        if tag == "br":
            return "\n"
        if tag == "img":
            source, name = attributes.get("src") or "", attributes.get("alt") or ""
            if re.match(r"data:image/(?!svg)[^,]*,.", source):
                flow.add(pictures.in_text(name or "a picture", parse_data_uri(source).data, self._context))
            text = name
        elif tag == "input":
            kind = (attributes.get("type") or "").lower()
            text = "" if kind in ("hidden", "password") else attributes.get("value") or ""
            text = TICKS["checked" in attributes] if kind in ("checkbox", "radio") else text
        elif tag == "select":
            chosen, is_multiple = node.css("option[selected]"), "multiple" in attributes
            chosen = chosen if is_multiple else chosen[-1:] or node.css("option")[:1]
            text = ", ".join(each.text(strip=True) for each in chosen)
        elif tag == "textarea":
            text = node.text()
        else:
            return None
        return text and " " * bool(flow.last.strip()) + f"{text.strip()} "

    def _table(self, table: Any, setting: _Setting) -> Iterator[tuple[Any, _Setting]]:
        rows: list[list[Span]] = []
        setting.flow.end()
        for part in sorted(filter(self._is_element, table.iter()), key=lambda each: each.tag == "tfoot"):
            if part.tag == "caption":
                yield part, setting
            own = [row for row in part.iter() if row.tag == "tr" and self._is_shown(row)]
            for at, row in enumerate(own):
                rows.append([])
                for cell in (each for each in row.iter() if each.tag in ("td", "th")):
                    if self._styles.of(cell).get("display") == "none" or "hidden" in cell.attributes:
                        continue
                    yield cell, _Setting(flow := Flow(), setting.look)
                    columns, height = (_number(cell, name, 1) for name in ("colspan", "rowspan"))
                    height = min(height if height > 0 else len(own), len(own) - at)
                    rows[-1].append(Span(flow.done(), min(max(columns, 1), _MOST_COLUMNS), height))
        setting.flow.add(table_of(rows))

    def _is_element(self, node: Any) -> bool:
        return not (node.tag or "-").startswith("-") and self._is_shown(node)


def _write(text: str, setting: _Setting) -> None:
    if not setting.keeps_spaces:
        text = _SPACES.sub(" ", text)
        text = text if setting.flow.last.strip() else text.lstrip(" ")
    if text and not (setting.is_in_row and text.isspace()):
        setting.flow.write(text, setting.look)


def _inside(node: Any, style: Style, setting: _Setting) -> _Setting:
    tag, align = node.tag, style.get("vertical-align")
    shift = (tag == "sup" or align == "super") - (tag == "sub" or align == "sub")
    is_struck = tag in ("s", "del", "strike") or "line-through" in style.get("text-decoration", "")
    numbers = (count(_number(node, "start", 1)), node.attributes.get("type") or "1") if tag == "ol" else None
    return _Setting(
        setting.flow,
        Look(shift or setting.look.shift, is_struck or setting.look.is_struck),
        setting.keeps_spaces or tag == "pre" or style.get("white-space", "").startswith("pre"),
        style.get("display", "").endswith(("flex", "grid")),
        numbers if tag in ("ol", "ul") else setting.numbers,
    )


def _marker(item: Any, setting: _Setting) -> str:
    if not setting.numbers:
        return "\u2022 "
    numbers, style = setting.numbers
    number = next(numbers)
    for _ in range(min(_number(item, "value", number) - number, _MOST_COLUMNS)):
        number = next(numbers)
    return f"{numeral(_number(item, 'value', number), style)}. "


def _number(node: Any, name: str, default: int) -> int:
    match = re.match(r"\s*(-?\d{1,9})", node.attributes.get(name) or "")
    return int(match[1]) if match else default
