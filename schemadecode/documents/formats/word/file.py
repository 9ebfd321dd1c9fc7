"""A Word file as Word shows it, with its tracked changes accepted."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from typing import Any

from docx.oxml import parse_xml
from docx.package import Package

from ...blocks import Block, Unread, paragraph
from .. import pictures
from ..context import Context, office_zip
from ..flow import Flow, Look, Span, numeral, table_of
from ..symbols import FONTS, TICKS, in_font
from .styles import Numbering, Styles, W, is_on, value_of

_R = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
# A fallback repeats what stands beside it, and ruby is a reading aid above the text.
_UNSHOWN = re.compile(r"del|moveFrom|Fallback|rt|\w+Pr")
_SIGNS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTES = {"footnote": "1", "endnote": "i"}  # and how each is numbered
_EMU = 12_700  # in a point


def read(data: bytes, context: Context) -> Iterator[Block]:
    office_zip(data, ".docx")
    return _File(Package.open(io.BytesIO(data)).main_document_part, context).blocks()


def _name(element: Any) -> str:
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else "del"


def _root(part: Any) -> Any:
    return None if part is None else part.element if hasattr(part, "element") else parse_xml(part.blob)


class _File:
    def __init__(self, main: Any, context: Context) -> None:
        self._main = self._part = main
        self._context = context
        self._styles = Styles(_root(self._related("styles")))
        self._numbering = Numbering(_root(self._related("numbering")), self._styles)
        self._marks: dict[tuple[str, str], str] = {}  # of the notes, by their kind and id
        self._fields: list[bool] = []  # of each open field, whether its code is over and its result begun

    def _related(self, kind: str) -> Any:
        found = (each for each in self._main.rels.values() if each.reltype.endswith(f"/{kind}"))
        return next((each.target_part for each in found if not each.is_external), None)

    def blocks(self) -> Iterator[Block]:
        body = _root(self._main)
        yield from self._margins(body, "header")
        yield from self._read(body, self._main)
        for kind in (*_NOTES, "comment"):
            part = self._related(f"{kind}s")
            notes = {} if part is None else {each.get(W + "id"): each for each in _root(part)}
            for (own, name), mark in list(self._marks.items()):
                if own == kind and name in notes:
                    label = f"{mark} " if kind in _NOTES else f"Comment by {notes[name].get(W + 'author')}: "
                    yield from self._read(notes[name], part, label)
        yield from self._margins(body, "footer")

    def _margins(self, body: Any, kind: str) -> Iterator[Block]:
        names = [
            each.get(_R + "id")
            for each in body.iter(f"{W}{kind}Reference")
            if each.get(W + "type") != "first" or is_on(value_of(each.getparent(), "titlePg"))
        ]
        for part in (self._main.related_parts[name] for name in dict.fromkeys(names)):
            yield from self._read(_root(part), part)

    def _read(self, element: Any, part: Any, label: str = "") -> list[Block]:
        outer, self._part, flow = self._part, part, Flow()
        flow.write(label)
        self._walk(element, flow, Look())
        self._part = outer
        return flow.done()

    def _walk(self, element: Any, flow: Flow, look: Look) -> None:
        for child in element:
            name = _name(child)
            if name == "p":
                self._paragraph(child, flow)
            elif name == "tbl":
                flow.add(table_of(self._rows(child)))
            elif name == "r":
                self._run(child, flow, look)
            elif name == "txbxContent":
                flow.add(self._read(child, self._part))
            elif name in ("blip", "imagedata", "OLEObject", "altChunk", "chart", "relIds"):
                flow.add(self._embedded(child))
            elif name in ("num", "den", "sup", "sub"):  # of an equation
                flow.write("/" * (name == "den"))
                self._walk(child, flow, Look((name == "sup") - (name == "sub")))
            elif not _UNSHOWN.fullmatch(name) and not is_on(value_of(child, "sdtPr/showingPlcHdr")):
                self._walk(child, flow, look)

    def _paragraph(self, element: Any, flow: Flow) -> None:
        is_gone = value_of(element, "pPr/rPr/del") is not None or is_on(value_of(element, "pPr/rPr/vanish"))
        if not is_gone and (label := self._numbering.label(element)):
            flow.write(f"{label} ")
        self._walk(element, flow, Look())
        flow.end()

    def _run(self, run: Any, flow: Flow, outer: Look) -> None:
        styles = value_of(run, "rPr/rStyle"), value_of(next(run.iterancestors(W + "p"), None), "pPr/pStyle")

        def setting(name: str, key: str = "val") -> str | None:
            path = f"rPr/{name}"
            found = (value_of(run, path, key), *(self._styles.setting(each, path, key) for each in styles))
            return next((each for each in found if each is not None), None)

        align, lift = setting("vertAlign"), re.match(r"[3-9]|[1-9]\d", setting("position") or "")
        shift = outer.shift or (align == "superscript" or bool(lift)) - (align == "subscript")
        look, font = (
            Look(shift, is_on(setting("strike")) or is_on(setting("dstrike"))),
            setting("rFonts", "ascii"),
        )
        for child in run:
            if _name(child) == "fldChar":
                flow.write(self._field(child), look)
            elif is_on(setting("vanish")) or not all(self._fields):
                continue
            elif (text := self._text(child, font)) is not None:
                flow.write(text, look)
            elif (kind := _name(child).removesuffix("Reference")) in (*_NOTES, "comment"):
                number = 1 + sum(each == kind for each, _ in self._marks)
                mark = self._marks.setdefault(
                    (kind, child.get(W + "id")), f"[{numeral(number, _NOTES.get(kind, '1'))}]"
                )
                flow.write(mark * (kind in _NOTES))
            elif not _UNSHOWN.fullmatch(_name(child)):
                self._walk(child, flow, look)

    def _text(self, element: Any, font: str | None) -> str | None:
        name = _name(element)
        if name == "sym":
            return in_font(chr(int(element.get(W + "char", "20"), 16)), element.get(W + "font", ""))
        if name != "t":
            return _SIGNS.get(name)
        text = element.text or ""
        return "".join(in_font(each, font) for each in text) if font and font in FONTS else text

    def _field(self, mark: Any) -> str:
        """A form's box or list holds its own state. Any other field shows the runs after its code."""
        kind = mark.get(W + "fldCharType")
        self._fields = (
            [*self._fields, False] if kind == "begin" else self._fields[:-1] + [True] * (kind == "separate")
        )
        if (box := mark.find(f"{W}ffData/{W}checkBox")) is not None:
            checked = value_of(box, "checked")
            return TICKS[is_on(value_of(box, "default") if checked is None else checked)]
        if (choices := mark.find(f"{W}ffData/{W}ddList")) is not None:
            at = int(value_of(choices, "result") or value_of(choices, "default") or 0)
            return "".join(each.get(W + "val") for each in choices.findall(W + "listEntry")[at : at + 1])
        return ""

    def _rows(self, table: Any) -> list[list[Span]]:
        rows: list[list[Span]] = []
        starts: dict[
            int, tuple[list[Span], int]
        ] = {}  # by column: the row and the place of the last cell begun
        for element in _own(table, "tr", "tbl"):
            if value_of(element, "trPr/del") is not None:
                continue
            column = int(value_of(element, "trPr/gridBefore") or 0)
            rows.append(row := [Span([], column)] * bool(column))
            for cell in _own(element, "tc", "tr"):
                width = int(value_of(cell, "tcPr/gridSpan") or 1)
                if value_of(cell, "tcPr/vMerge") in ("", "continue") and column in starts:
                    above, at = starts[column]
                    above[at] = above[at]._replace(rows=above[at].rows + 1)
                elif value_of(cell, "tcPr/hMerge") in ("", "continue") and row:
                    row[-1] = row[-1]._replace(columns=row[-1].columns + width)
                else:
                    starts[column] = row, len(row)
                    row.append(Span(self._read(cell, self._part), width))
                column += width
        return rows

    def _embedded(self, element: Any) -> Iterator[Block]:
        name = _name(element)
        part = self._part.related_parts.get(
            element.get(_R + "embed") or element.get(_R + "id") or element.get(_R + "dm")
        )
        if part is None:  # it is in another file
            return
        if name == "chart":
            yield Unread(part.partname.filename, "it is a chart")
        elif name == "relIds":  # a diagram
            yield from (paragraph("".join(each.itertext())) for each in _root(part).iter("{*}p"))
        elif name in ("OLEObject", "altChunk"):
            yield from self._context.attached(part.partname.filename, part.blob)
        elif next(element.iterancestors(W + "object"), None) is None:  # or it only stands for that
            size = next(
                (each.find("{*}extent") for each in element.iterancestors("{*}inline", "{*}anchor")), None
            )
            area = None if size is None else int(size.get("cx")) * int(size.get("cy")) / _EMU**2
            yield from pictures.in_text(part.partname.filename, part.blob, self._context, area)


def _own(element: Any, name: str, outer: str) -> Iterator[Any]:
    """A row or a cell may stand in a content control, and a cell may hold a table."""
    return (each for each in element.iter(W + name) if next(each.iterancestors(W + outer)) is element)
