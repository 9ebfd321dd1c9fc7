"""Files in a request's messages. They are read as a job reads them, and only ever from the request itself."""

from __future__ import annotations

import base64
import binascii
from collections.abc import Iterator
from mimetypes import guess_extension
from typing import Any, NamedTuple

from ...documents import limits
from ...documents.document import Document
from ...documents.pool import Pool
from ...errors import InputError
from ..errors import at_fault
from .shapes import File, Message


class Attached(NamedTuple):
    name: str
    message: int
    start: int  # of its text in the message's
    document: Document


def read_files(messages: list[Message], pool: Pool) -> list[Attached]:
    """Each file's part gets its text."""
    found: list[Attached] = []
    for index, message in enumerate(messages):
        start = 0
        for at, part in enumerate(message.content or ()):
            if part.file:
                try:
                    if len(found) == limits.ATTACHMENTS:
                        raise InputError(f"it is past the limit of {limits.ATTACHMENTS} files")
                    name, data = _unpacked(part.file)
                    document = pool.read(name, data)
                    document.require_text()
                except InputError as error:
                    param = f"messages[{index}].content[{at}].file"
                    raise at_fault(param, f"it cannot be read: {error}", "invalid_value") from error
                part.text = document.text
                found.append(Attached(name, index, start, document))
            start += len(part.text) + 1
    return found


def _unpacked(file: File) -> tuple[str, bytes]:
    head, _, data = file.file_data.rpartition(",")
    kind = head.removeprefix("data:").partition(";")[0]
    try:
        return file.filename or f"file{guess_extension(kind) or ''}", base64.b64decode(data, validate=True)
    except (binascii.Error, ValueError) as error:
        raise InputError("its file_data must be Base64, or a data URL in Base64") from error


def file_notes(files: list[Attached], notes: dict[str, Any]) -> dict[str, Any]:
    """What a choice's notes gain, and the confidences that OCR has lowered."""
    if not files:
        return {}
    boxes, confidence = {}, notes["confidence"] and dict(notes["confidence"])
    for pointer, document, span in _in_files(files, notes):
        boxes[pointer] = document.boxes(*span)
        if confidence and pointer in confidence:
            confidence[pointer] *= document.confidence(*span)
    return {
        "files": [
            {"filename": each.name, "message": each.message, "start": each.start, "text": each.document.text}
            for each in files
        ],
        "unread": [
            {"part": f"{each.name}, {own.part}", "why": own.why}
            for each in files
            for own in each.document.unread
        ],
        "boxes": {pointer: found for pointer, found in boxes.items() if found},
        "confidence": confidence,
    }


def _in_files(files: list[Attached], notes: dict[str, Any]) -> Iterator[tuple[str, Document, list[int]]]:
    for pointer, message in notes["span_messages"].items():
        for each in files:
            span = [at - each.start for at in notes["spans"][pointer]]
            if each.message == message and 0 <= span[0] < len(each.document.text):
                yield pointer, each.document, span
