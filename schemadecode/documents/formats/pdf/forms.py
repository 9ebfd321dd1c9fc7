"""What was filled into a PDF: its fields, and text that was typed on the page."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any

from pypdfium2 import raw

from ...layout.marks import Rect
from ..symbols import TICKS
from .text import Drawn

_COMB = 1 << 24  # a field with a box for each letter
_SHOWN = (raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_STAMP)
_LINE = 12.0  # points


def flatten(document: Any, index: int) -> list[Drawn]:
    """Makes them part of the page. Gives those that would not then read as they are meant."""
    page, words, is_needed = document[index], [], False
    for at in reversed(range(raw.FPDFPage_GetAnnotCount(page.raw))):
        note = raw.FPDFPage_GetAnnot(page.raw, at)
        kind, flags = raw.FPDFAnnot_GetSubtype(note), raw.FPDFAnnot_GetFlags(note)
        is_shown = kind in _SHOWN and not flags & (raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW)
        text = _own_text(document.formenv, note, kind) if is_shown else ""
        if text:
            words += _placed(text, note, -page.get_rotation() // 90 % 4)
        raw.FPDFPage_CloseAnnot(note)
        if text is None:
            is_needed = True
        else:
            raw.FPDFPage_RemoveAnnot(page.raw, at)
    if is_needed:
        raw.FPDFPage_Flatten(page.raw, raw.FLAT_NORMALDISPLAY)
    page.close()
    return words


def _own_text(form: Any, note: Any, kind: int) -> str | None:
    """None where the drawing that it comes with will do."""
    is_drawn = raw.FPDFAnnot_GetAP(note, raw.FPDF_ANNOT_APPEARANCEMODE_NORMAL, None, 0) > 2
    value = partial(raw.FPDFAnnot_GetStringValue, note)
    if kind != raw.FPDF_ANNOT_WIDGET:
        return _string(partial(value, b"Contents")) if kind == raw.FPDF_ANNOT_FREETEXT else None
    field = raw.FPDFAnnot_GetFormFieldType(form, note) if form else -1
    if field in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        return TICKS[bool(raw.FPDFAnnot_IsChecked(form, note))]
    if field == raw.FPDF_FORMFIELD_PUSHBUTTON:
        return ""
    if field < 0:  # pages that were copied out of a form keep their fields, but not the list of them
        state = _string(partial(value, b"AS"))
        return TICKS[state != "Off"] if state else None if is_drawn else _string(partial(value, b"V"))
    if field == raw.FPDF_FORMFIELD_LISTBOX:
        options = range(raw.FPDFAnnot_GetOptionCount(form, note))
        chosen = (at for at in options if raw.FPDFAnnot_IsOptionSelected(form, note, at))
        return ", ".join(_string(partial(raw.FPDFAnnot_GetOptionLabel, form, note, at)) for at in chosen)
    if field == raw.FPDF_FORMFIELD_TEXTFIELD:
        flags = raw.FPDFAnnot_GetFormFieldFlags(form, note)
        if flags & raw.FPDF_FORMFLAG_TEXT_PASSWORD:
            return ""
        # Only a field that formats its value, as a percentage does, is better read from its drawing.
        if flags & _COMB or not (is_drawn and raw.FPDFAnnot_HasKey(note, b"AA")):
            return _string(partial(raw.FPDFAnnot_GetFormFieldValue, form, note))
    return None


def _string(get: Callable[[Any, int], int]) -> str:
    size = get(None, 0)
    get(ctypes.cast(buffer := ctypes.create_string_buffer(size + 2), ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw[: max(size - 2, 0)].decode("utf-16-le", "replace").strip()


def _placed(text: str, note: Any, turns: int) -> list[Drawn]:
    """Each line is one word, as wide as the field at most. A tall field is filled from its top."""
    raw.FPDFAnnot_GetRect(note, box := raw.FS_RECTF())
    (left, right), (low, high) = sorted((box.left, box.right)), sorted((box.bottom, box.top))
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if turns:
        return [Drawn(" ".join(lines), Rect(left, low, right, high), turns)]
    height = min(_LINE, (high - low) / len(lines))
    high -= (high - low - height) / 2 if len(lines) == 1 and high - low < 3.5 * _LINE else 0
    return [
        Drawn(line, Rect(left + 2, high - (at + 1) * height, max(right - 2, left + 3), high - at * height), 0)
        for at, line in enumerate(lines)
    ]
